"""A run's logs as text. Only our own lines begin at the margin, so an agent cannot forge one."""

from datetime import datetime
from typing import NamedTuple

from ....kernel.context import MARKS
from ....kernel.redaction import redact_text
from ....kernel.text import one_line, printable
from .sessions import Outcome, Session

LONGEST_LINE = 2000
OUTPUT_LINES = 30
# Before the first line of each kind, and before its others.
_MARGINS = {
    "said": ("  ", "  "),
    "printed": ("  ", "  "),
    "tool": ("  > ", "    "),
    "output": ("    | ", "    | "),
    "error": ("  ! ", "    "),
}


class _Shown(NamedTuple):
    told: bool = False
    deeds: int = 0
    outcomes: int = 0
    worker: str | None = None


class Page:
    """Remembers what it has shown. Agents that work at once take turns, under their headings."""

    def __init__(self) -> None:
        self._shown: dict[str, _Shown] = {}
        self._last: str | None = None

    def new_lines(self, session: Session) -> list[str]:
        before = self._shown.get(session.name, _Shown())
        lines: list[str] = []
        if session.worker and not before.worker:
            lines.append(f"On worker {one_line(session.worker)}.")
        if session.told is not None and not before.told:
            lines += ["It was told:", *_indented(session.told, "  | ", "  | ")]
        if session.deeds and not before.deeds:
            lines.append("It did:")
        for deed in session.deeds[before.deeds :]:
            lines += _indented(deed.text, *_MARGINS[deed.kind])
        for outcome in session.outcomes[before.outcomes :]:
            lines += _outcome_lines(outcome)
        is_new = session.name not in self._shown
        if is_new or (lines and session.name != self._last):
            lines = [*([""] if self._last else []), _heading(session, is_new), *lines]
            self._last = session.name
        told = session.told is not None
        counts = len(session.deeds), len(session.outcomes)
        self._shown[session.name] = _Shown(told, *counts, session.worker)
        return lines


def _heading(session: Session, is_new: bool) -> str:
    what = f"Attempt {session.attempt}" if session.attempt else "Study"
    noun = "criterion" if len(session.criteria) == 1 else "criteria"
    started = datetime.fromisoformat(session.started_at).astimezone()
    details = [f"{started:%Y-%m-%d %H:%M:%S}", session.model] if is_new else ["continued"]
    text = f"{what}, {noun} {', '.join(session.criteria)} ({', '.join(filter(None, details))})"
    return f"== {one_line(text)}"


def _outcome_lines(outcome: Outcome) -> list[str]:
    output = _indented(outcome.output, "    | ", "    | ") if outcome.output.strip() else []
    return [f"{MARKS[outcome.tone]} {one_line(outcome.text)}", *output[-OUTPUT_LINES:]]


def _indented(text: str, first: str, others: str) -> list[str]:
    # Redacted first: neither a cut secret nor a key with a margin would be found later.
    lines = printable(redact_text(text)).strip("\n").split("\n")
    cut = (line[:LONGEST_LINE] + "…" * (len(line) > LONGEST_LINE) for line in lines)
    return [f"{others if index else first}{line}".rstrip() for index, line in enumerate(cut)]
