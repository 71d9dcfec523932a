"""What the sandbox kept a plugin from doing."""

from collections.abc import Callable
from typing import Literal, NamedTuple

Action = Literal["read", "write", "run", "connect", "listen", "use socket", "look up"]
Reason = Literal["not granted", "secret", "obeyed", "denied", "link", "not on PATH"]
"""`denied` is by the user's own list, and `link` is a link that would lead to such a place."""

MOST_DENIALS = 500
_KEPT_BYTES = 16_000
# How programs print EACCES and EPERM.
_COMPLAINTS = ("permission denied", "operation not permitted", "eacces:", "eperm:")


class Denial(NamedTuple):
    action: Action
    subject: str = ""
    """An absolute path, a program's name, or HOST:PORT."""
    reason: Reason = "not granted"
    is_harmless: bool = False
    """The call did well without it. That is for the audit log, and no news to the user."""
    cause: str = ""
    """A sentence, for git's objects, which are denied for the sake of another file."""


class DenialLog(dict[Denial, None]):
    """In the order of their first occurrence. The supervisor's thread and the proxy both add."""

    def note(self, action: Action, subject: str = "", reason: Reason = "not granted") -> None:
        self.add(Denial(action, subject, reason))

    def add(self, denial: Denial) -> None:
        if len(self) < MOST_DENIALS:
            self[denial] = None


class OutputEnds:
    """The last of what a program printed, where it may complain of what we did not see."""

    def __init__(self) -> None:
        self._ends: list[bytearray] = []

    def kept_from(self, sink: Callable[[bytes], object]) -> Callable[[bytes], object]:
        self._ends.append(end := bytearray())

        def keep(data: bytes) -> object:
            end.extend(data[-_KEPT_BYTES:])
            del end[:-_KEPT_BYTES]
            return sink(data)

        return keep

    def text(self, *collected: bytes) -> str:
        ends = (*self._ends, *(each[-_KEPT_BYTES:] for each in collected))
        return b"\n".join(ends).decode(errors="replace")


def tells_of_a_denial(text: str) -> bool:
    lowered = text.lower()
    return any(words in lowered for words in _COMPLAINTS)


def authority(name: str, port: int) -> str:
    return f"[{name}]:{port}" if ":" in name else f"{name}:{port}"
