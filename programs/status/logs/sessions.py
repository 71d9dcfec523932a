"""Each call of an agent in a run, and from the run's events, what came of it. No I/O."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ....kernel.context import Tone
from ....kernel.evaluation.verdicts import Verdict
from ....kernel.runtimes.transcript import Deed
from ....kernel.text import listed
from ....kernel.tree import events
from ....kernel.tree.nodes import Work
from ...run.summary import TONES


class Outcome(NamedTuple):
    tone: Tone
    text: str
    output: str = ""


@dataclass
class Session:
    name: str
    """Its log's."""
    attempt: int | None
    """None for a study."""
    criteria: tuple[str, ...]
    started_at: str
    model: str | None = None
    worker: str | None = None
    told: str | None = None
    deeds: list[Deed] = field(default_factory=list[Deed])
    account: str = ""
    """The agent's closing words, for a runtime that leaves no log."""
    outcomes: list[Outcome] = field(default_factory=list[Outcome])

    def to_json(self) -> dict[str, Any]:
        return {
            "attempt": self.attempt,
            "criteria": list(self.criteria),
            "started_at": self.started_at,
            "model": self.model,
            "worker": self.worker,
            "told": self.told,
            "did": [deed._asdict() for deed in self.deeds],
            "outcomes": [outcome._asdict() for outcome in self.outcomes],
        }


class Sessions:
    def __init__(self) -> None:
        self.by_name: dict[str, Session] = {}
        self._latest: dict[str, Session] = {}
        """By criterion."""
        self._at_work: set[str] = set()

    def of(self, criteria: Collection[str]) -> list[Session]:
        """Oldest first."""
        every = sorted(self.by_name.values(), key=lambda session: session.started_at)
        return [session for session in every if any(id in criteria for id in session.criteria)]

    def add_event(self, event: events.RunEvent, at: str) -> None:
        match event:
            case events.AttemptStarted(attempt=number):
                session = Session(f"attempt-{number}", number, event.criteria, at, event.model)
                self.by_name[session.name] = session
                self._latest |= dict.fromkeys(event.criteria, session)
                self._at_work.add(session.name)
            case events.AttemptTaken():
                self._latest[event.criteria[0]].worker = event.worker
            case events.AttemptFinished() | events.AttemptBlocked():
                session = self._ended(event.criteria)
                session.outcomes += _troubles(event.work)
                if isinstance(event, events.AttemptFinished):
                    session.account = event.phases.get("deliver", "")
            case events.AttemptAbandoned():
                why = "A hint came meanwhile" if event.is_for_hint else "The agent could not serve"
                outcome = Outcome("doubtful", f"{event.cause or why}. This used up no retry.")
                self._ended(event.criteria).outcomes.append(outcome)
            case events.AttemptLanded() | events.AttemptFailed():
                self._add_verdicts(event.verdicts, "")
            case events.AttemptConflicted():
                self._add_verdicts(event.verdicts, " to merge")
            case events.CriterionReopened() | events.CriterionEvaluated():
                unmet = {id: v for id, v in event.verdicts.items() if v.status != "passed"}
                self._add_verdicts(unmet, " later, with all that had landed")
            case events.RunPaused(attempts_go_on=True) | events.RunResumed(attempts_go_on=True):
                pass
            case events.RunPaused() | events.RunCancelled() | events.RunResumed():
                for name in self._at_work:
                    self.by_name[name].outcomes.append(Outcome("doubtful", "It was cut off."))
                self._at_work.clear()
            case _:
                pass

    def _ended(self, criteria: tuple[str, ...]) -> Session:
        session = self._latest[criteria[0]]
        self._at_work.discard(session.name)
        return session

    def _add_verdicts(self, verdicts: Mapping[str, Verdict], when: str) -> None:
        for id, verdict in verdicts.items():
            if session := self._latest.get(id):
                text = f"{id} {verdict.status}{when}: {verdict.evidence}"
                session.outcomes.append(Outcome(TONES[verdict.status], text, verdict.output))


def _troubles(work: Work) -> Iterator[Outcome]:
    if work.fault:
        yield Outcome("bad", f"The agent did not finish: {work.fault}")
    if work.blocked:
        yield Outcome("doubtful", f"The agent says that it is blocked: {work.blocked}")
    if work.denial:
        yield Outcome("doubtful", f"It was denied access: {work.denial}")
    if work.put_back:
        yield Outcome("doubtful", f"Protected files were put back: {listed(work.put_back)}")
    if work.commit == work.base:
        yield Outcome("waiting", "It changed no file.")
