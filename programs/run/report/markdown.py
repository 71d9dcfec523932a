"""Evidence as GitHub's Markdown, in which nobody's words can format, link or notify. No I/O."""

import html
import re

from ....kernel.context import MARKS
from ....kernel.redaction import redact_text
from ....kernel.text import counted, one_line, printable
from ....kernel.tree.report import VerdictReport
from ..summary import TONES
from .evidence import Evidence

_LONGEST_TEXT = 1500
_OUTPUT_LINES, _LONGEST_LINE = 20, 200
_ROOM_FOR_THE_REST = 200
# GitHub finds mentions, references and links after it has undone escapes, but never in code.
_ACTIVE_WORD = r"(?<![^\s`])[^\s`]*(?:@|#\d|://|www\.|gh-\d)[^\s`]*"
_CODE = re.compile(rf"((?:`[^`]*[^`\s][^`]*`|{_ACTIVE_WORD})+)", re.IGNORECASE)
_MARKUP = re.compile(r"[\\*_\[\]~|$]")


def inline(text: str) -> str:
    """For use after the start of a line."""
    pieces = _CODE.split(one_line(redact_text(text), _LONGEST_TEXT))
    return "".join(
        f"`{piece.replace('`', '')}`" if number % 2 else _escaped(piece)
        for number, piece in enumerate(pieces)
    )


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(text.replace("`", "'"), quote=False))


def fenced(text: str) -> str:
    lines = printable(redact_text(text)).strip().split("\n")[-_OUTPUT_LINES:]
    body = "\n".join(line[:_LONGEST_LINE] for line in lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}text\n{body}\n{fence}"


def as_markdown(evidence: Evidence, limit: int | None = None) -> str:
    """Past `limit` characters, the remaining results are only counted."""
    blocks = [
        f"**Goal:** {inline(evidence.goal)}",
        f"**{evidence.outcome.capitalize()}:** {inline(evidence.summary)} ({inline(evidence.id)}).",
        *(f"**Note:** {inline(each)}" for each in evidence.notes),
        "### Evidence",
    ]
    size = sum(len(each) + 2 for each in blocks) + _ROOM_FOR_THE_REST
    for number, block in enumerate(map(_result, evidence.results)):
        size += len(block) + 2
        if limit is not None and size > limit:
            rest = counted(len(evidence.results) - number, "more result")
            blocks.append(f"There is no room for {rest}.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def _result(each: VerdictReport) -> str:
    mark = MARKS[TONES[each.status]]
    lines = [f"- {mark} **{each.status}** {inline(each.id)}: {inline(each.description)}"]
    if each.check and each.check.command:
        command = redact_text(each.check.command).replace("`", "'")
        author = {"seed": "the Seed's", "model": "written by a model"}.get(each.check.source)
        shown = inline(f"`{one_line(command, 300)}`")
        lines.append(f"  - Check, {author or f'by the {each.check.source}'}: {shown}")
    if each.evidence:
        lines.append(f"  - Found: {inline(each.evidence)}")
    if each.output.strip() and not each.is_met:
        lines += ["", fenced(each.output)]
    return "\n".join(lines)
