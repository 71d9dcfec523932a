"""An auto session, as the fold of its events. Each program that it calls has its own stream."""

from pathlib import Path
from typing import get_args

from ...kernel.runtimes.usage import Usage
from ...kernel.store.aggregates import Journal
from ...kernel.workspace.project import Project
from ..interview.answers import Gap
from ..interview.ledger import LedgerEntry
from ..sessions.state import Session, SessionAggregate, fold_common
from .events import (
    AutoEnded,
    AutoEvent,
    AutoPhase,
    AutoResumed,
    AutoStarted,
    AutoStatus,
    Evolved,
    Interviewed,
    PassedByHand,
    PhaseReported,
    Ran,
    RunChoices,
    RunChosen,
    SeedApproved,
    Seeded,
    WorkRejected,
)


class Auto(Session):
    goal: str
    brief: Path | None
    project: Project
    interview_id: str
    phase: AutoPhase = "interview"
    status: AutoStatus = "running"
    blocker: str | None = None
    questions: tuple[Gap, ...] = ()
    """Those that the user must answer before it can go on."""
    ledger: tuple[LedgerEntry, ...] = ()
    rounds: int = 0
    ambiguity: float | None = None
    grade: str | None = None
    seed_path: Path | None = None
    how_to_try: str | None = None
    choices: RunChoices = RunChoices()
    run_id: str | None = None
    lineage_id: str | None = None
    has_passed_by_hand: bool = False
    spent: dict[str, Usage] = {}  # noqa: RUF012 (pydantic copies it)
    """By program, as each last reported it."""

    def spent_besides(self, *programs: str) -> Usage:
        return sum((usage for name, usage in self.spent.items() if name not in programs), Usage())

    @property
    def resume_command(self) -> str:
        return f"ooo auto --resume {self.id}" + ' --answer "..."' * bool(self.questions)


def fold(auto: Auto | None, event: AutoEvent) -> Auto:
    if isinstance(event, AutoStarted):
        return Auto(**dict(event))
    assert auto
    match event:
        case AutoResumed():
            return fold_common(auto, event)
        case Interviewed():
            return _reported(auto, event).but(
                questions=event.questions,
                rounds=event.rounds,
                ambiguity=event.ambiguity,
                ledger=event.ledger,
            )
        case Seeded():
            return _reported(auto, event).but(
                grade=event.grade, seed_path=event.seed_path, how_to_try=event.how_to_try
            )
        case RunChosen():
            return auto.but(choices=event.choices)
        case SeedApproved():
            return auto.but(run_id=event.run_id)
        case Ran():
            return _reported(auto, event)
        case WorkRejected():
            return _reported(auto, event).but(lineage_id=event.lineage_id)
        case Evolved():
            return _reported(auto, event).but(run_id=event.run_id)
        case PassedByHand():
            return auto.but(phase="complete", run_id=event.run_id, has_passed_by_hand=True)
        case AutoEnded():
            return auto.but(status=event.status, blocker=event.blocker)


def _reported(auto: Auto, event: PhaseReported) -> Auto:
    return auto.but(phase=event.phase, spent=auto.spent | event.spent)


AUTO_SESSIONS = SessionAggregate[Auto, AutoEvent](
    "auto",
    Auto,
    get_args(AutoEvent),
    fold,
    flags_changed=AutoResumed,
    noun="auto session",
    hint="`--resume latest` takes this project's newest.",
)
AutoJournal = Journal[Auto, AutoEvent]
