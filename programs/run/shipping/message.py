"""The message of a run's commit. No I/O."""

import re
import textwrap
from collections.abc import Sequence

from ....kernel.redaction import redact_text
from ....kernel.text import one_line
from ....kernel.tree.run import Run
from ..report.evidence import Evidence, evidence_of

_WIDTH = 72
_LONGEST_TEXT = 1000
_IN_PART = "Only a part of the work is included. The evidence was gathered on all of it."
# A commit message has no escapes, so a space or a bracket breaks up what a forge would obey.
_DEFUSED = {
    r"(?<!\w)@(?=\w)": "@ ",
    r"(#|\bgh-|/issues/|/pull/)(?=\d)": r"\1 ",
    r"\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]": r"(\1)",
    r"^(fixup|squash|amend)!": r"\1",
}


def plain(text: str) -> str:
    """One line that mentions nobody, closes no issue and skips no CI run."""
    line = one_line(redact_text(text), _LONGEST_TEXT)
    for pattern, replacement in _DEFUSED.items():
        line = re.sub(pattern, replacement, line, flags=re.IGNORECASE)
    return line


def subject_of(goal: str) -> str:
    sentence = re.split(r"(?<=\w{3})\. (?=[A-Z])", plain(goal), maxsplit=1)[0].removesuffix(".")
    shortened = textwrap.shorten(sentence, _WIDTH, placeholder="…")
    return one_line(sentence, _WIDTH) if shortened == "…" else shortened


def applied_evidence(run: Run) -> Evidence:
    """Of a run that is applied in part, only that part's criteria."""
    evidence = evidence_of(run)
    if run.applied in (None, run.offered):
        return evidence
    criteria = [each for each in evidence.criteria if each.id in run.applied_criteria]
    return evidence._replace(criteria=criteria, notes=[_IN_PART, *evidence.notes])


def commit_message(runs: Sequence[Run], seed_paths: Sequence[str]) -> str:
    """The first run names the change, and those after it are its follow-ups."""
    subject = subject_of(runs[0].seed.goal)
    paragraphs, said = [subject], {subject}
    for run in runs:
        evidence = applied_evidence(run)
        if (goal := plain(evidence.goal).removesuffix(".")) not in said:
            paragraphs.append(_wrapped(f"Goal: {goal}."))
        results = [*evidence.criteria, *(each for each in evidence.guards if not each.is_met)]
        items = [f"- {plain(each.description)} ({each.status})" for each in results]
        paragraphs.append("\n".join(_wrapped(each) for each in items if each not in said))
        said |= {goal, *items}
        if _IN_PART in evidence.notes:
            paragraphs.append("This is a part of the run's work.")
    trailers = [f"Ouroboros-Run: {run.id}" for run in runs]
    trailers += [f"Ouroboros-Seed: {plain(path)}" for path in seed_paths]
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(trailers)])) + "\n"


def _wrapped(line: str) -> str:
    """Further lines are indented, so that none can pass for a trailer."""
    return textwrap.fill(
        line, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
    )
