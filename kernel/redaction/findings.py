"""What a rule reports: spans of the original text, so that no rule can spoil another's match."""

from collections.abc import Iterable
from enum import IntEnum

MARKER = "[redacted]"

Span = tuple[int, int]


class Certainty(IntEnum):
    NONE = 0
    POSSIBLE = 1
    """Anything that follows a secret's name. In source, that is mostly code."""
    LIKELY = 2
    """It could be a password that a person chose, or an example of one."""
    CERTAIN = 3
    """A known value, an issuer's token, or random characters under a secret's name."""


def hide(text: str, spans: Iterable[Span], marker: str = MARKER) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if start > position or not pieces:
            pieces += (text[position:start], marker)
        position = max(position, end)
    return "".join(pieces) + text[position:]


def lowered(text: str) -> str:
    """For finding keywords. Unlike `str.lower`, it keeps every character at its index."""
    return text.encode("ascii", "replace").lower().decode()
