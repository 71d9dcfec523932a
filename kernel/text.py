"""Keeps other people's text from acting on a terminal, and small wording helpers."""

import re
from collections.abc import Iterable

_LONGEST_SECRET = 4000

# Control characters, line and paragraph separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """Spell out whatever could move the cursor or reorder the text. Newlines and tabs stay."""
    return _UNPRINTABLE.sub(lambda found: ascii(found.group())[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int | None = None) -> str:
    """For text set inside a line of ours, where a newline could forge the next line."""
    if limit is not None and len(text) > limit:
        from .redaction import redact_text

        # No exit would know the first half of a secret for what it is.
        text = redact_text(" ".join(text.split())[: limit + _LONGEST_SECRET])
    line = printable(" ".join(text.split()))
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"


def counted(number: int, singular: str, plural: str = "") -> str:
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def listed(items: Iterable[str], limit: int = 5) -> str:
    names = list(items)
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A question naming the nearest known word, or nothing when none is near."""
    import difflib

    nearest = difflib.get_close_matches(word, list(known), n=1)
    return f"Did you mean `{nearest[0]}`?" if nearest else ""


def syntax_hint(text: str, usual: str) -> str:
    """What pasting from a chat or a web page leaves in a file is hard to see, so it is named."""
    for number, line in enumerate(text.split("\n"), start=1):
        if number == 1 and line.startswith("```"):
            return "Remove the ``` lines around it."
        if "\N{NO-BREAK SPACE}" in line:
            return f"Line {number} has a no-break space. Type a plain one in its place."
    return usual if text.strip() else "The file is empty."
