"""When each attempt ran and how it ended, from a run's events. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ....kernel.context import Tone
from ....kernel.store import StoredEvent

_ENDINGS: dict[str, tuple[str, Tone]] = {
    "attempt.landed": ("landed", "good"),
    "attempt.failed": ("failed", "bad"),
    "attempt.conflicted": ("conflict", "doubtful"),
}
_MILESTONES = {
    "run.started": "Started",
    "run.planned": "Planned",
    "criterion.split": "Split",
    "criterion.stagnated": "No progress on",
    "criterion.reopened": "Reopened",
    "run.paused": "Paused",
    "run.resumed": "Resumed",
    "run.cancelled": "Cancelled",
    "run.completed": "Completed",
    "run.failed": "Failed",
    "run.applied": "Applied",
    "run.undone": "Undone",
}


@dataclass
class Span:
    """An attempt, or a milestone, which has no length. Times are seconds from the start."""

    label: str
    start: float
    end: float
    outcome: str = ""
    tone: Tone = "waiting"


class Timeline(NamedTuple):
    spans: list[Span]
    seconds: float


def timeline_of(events: Sequence[StoredEvent]) -> Timeline:
    origin = datetime.fromisoformat(events[0].timestamp)
    spans: list[Span] = []
    attempts: dict[int, Span] = {}
    for event in events:
        at, payload = (
            (datetime.fromisoformat(event.timestamp) - origin).total_seconds(),
            event.payload,
        )
        if event.event_type == "attempt.started":
            label = f"Attempt {payload['attempt']}, on {', '.join(payload['criteria'])}"
            spans.append(attempts.setdefault(payload["attempt"], Span(label, at, at, "unfinished")))
        elif event.event_type in _ENDINGS:
            span = attempts[payload["attempt"]]
            span.end, (span.outcome, span.tone) = at, _ENDINGS[event.event_type]
        elif event.event_type in _MILESTONES:
            about = payload.get("criterion") or ", ".join(payload.get("verdicts", ()))
            spans.append(Span(f"{_MILESTONES[event.event_type]} {about}".strip(), at, at))
    return Timeline(spans, max(0.001, *(span.end for span in spans)))
