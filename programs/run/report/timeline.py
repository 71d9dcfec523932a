"""When each attempt ran and how it ended, from a run's events. No I/O."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from ....kernel.context import Tone
from ....kernel.store import StoredEvent
from ....kernel.tree import events as ev
from ....kernel.tree.records import RUNS

_ENDINGS: dict[type[ev.RunEvent], tuple[str, Tone]] = {
    ev.AttemptLanded: ("landed", "good"),
    ev.AttemptFailed: ("failed", "bad"),
    ev.AttemptConflicted: ("conflict", "doubtful"),
}
_MILESTONES: dict[type[ev.RunEvent], str] = {
    ev.RunStarted: "Started",
    ev.RunPlanned: "Planned",
    ev.RunPaused: "Paused",
    ev.RunResumed: "Resumed",
    ev.RunTakenOver: "Taken over",
    ev.RunCancelled: "Cancelled",
    ev.RunCompleted: "Completed",
    ev.RunFailed: "Failed",
    ev.RunApplied: "Applied",
    ev.RunUndone: "Undone",
    ev.RunCommitted: "Committed",
}


@dataclass
class TimelineSpan:
    """An attempt, or a milestone, which has no length. Times are seconds from the start."""

    label: str
    start: float
    end: float
    outcome: str = ""
    tone: Tone = "waiting"


class Timeline(NamedTuple):
    spans: list[TimelineSpan]
    seconds: float


def timeline_of(events: Sequence[StoredEvent]) -> Timeline:
    origin = datetime.fromisoformat(events[0].timestamp)
    spans: list[TimelineSpan] = []
    attempts: dict[int, TimelineSpan] = {}
    for stored in events:
        at = (datetime.fromisoformat(stored.timestamp) - origin).total_seconds()
        match event := RUNS.parse(stored):
            case ev.AttemptStarted():
                label = f"Attempt {event.attempt}, on {', '.join(event.criteria)}"
                spans.append(
                    attempts.setdefault(event.attempt, TimelineSpan(label, at, at, "unfinished"))
                )
            case ev.AttemptLanded() | ev.AttemptFailed() | ev.AttemptConflicted():
                span = attempts[event.attempt]
                span.end, (span.outcome, span.tone) = at, _ENDINGS[type(event)]
            case ev.CriterionSplit():
                spans.append(TimelineSpan(f"Split {event.criterion}", at, at))
            case ev.CriterionStagnated():
                spans.append(TimelineSpan(f"No progress on {event.criterion}", at, at))
            case ev.CriterionReopened():
                spans.append(TimelineSpan(f"Reopened {', '.join(event.verdicts)}", at, at))
            case _:
                if label := _MILESTONES.get(type(event)):
                    spans.append(TimelineSpan(label, at, at))
    return Timeline(spans, max(0.001, *(span.end for span in spans)))
