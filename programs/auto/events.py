"""What can happen in an auto session. These types and fields are a stored format."""

from pathlib import Path
from typing import Literal

from ...kernel.frozen import Frozen
from ...kernel.runtimes.usage import Usage
from ...kernel.store.aggregates import Event
from ...kernel.workspace.project import Project
from ..interview.answers import Gap
from ..interview.ledger import LedgerEntry
from ..sessions.state import FlagsChanged, SessionStarted

AutoPhase = Literal["interview", "seed_generation", "run", "evolve", "complete"]
AutoStatus = Literal["running", "blocked", "paused", "completed", "failed", "cancelled"]


class AutoStarted(SessionStarted):
    TYPE = "auto.started"

    goal: str
    brief: Path | None
    project: Project
    interview_id: str


class AutoResumed(FlagsChanged):
    TYPE = "auto.resumed"


class RunChoices(Frozen):
    """The options of `run` that are no settings, and that hold for the rest of the session."""

    no_apply: bool = False
    no_qa: bool = False
    consensus: bool = False
    build_on: str | None = None
    session_id: str | None = None


class RunChosen(Event):
    TYPE = "auto.chosen"

    choices: RunChoices


class PhaseReported(Event):
    """The base of the events that record what a called program returned."""

    phase: AutoPhase
    """The phase that the session is in afterwards."""
    spent: dict[str, Usage]
    """By program. Each replaces the earlier figure for that program."""


class Interviewed(PhaseReported):
    TYPE = "auto.interviewed"

    questions: tuple[Gap, ...]
    rounds: int
    ambiguity: float | None
    ledger: tuple[LedgerEntry, ...]


class Seeded(PhaseReported):
    TYPE = "auto.seeded"

    grade: str | None
    seed_path: Path | None
    how_to_try: str | None


class SeedApproved(Event):
    TYPE = "auto.approved"

    run_id: str


class Ran(PhaseReported):
    TYPE = "auto.ran"


class WorkRejected(PhaseReported):
    """The run has failed, so a lineage takes over."""

    TYPE = "auto.rejected"

    lineage_id: str


class Evolved(PhaseReported):
    TYPE = "auto.evolved"

    run_id: str | None
    """That of the best generation."""


class PassedByHand(Event):
    """The user has resumed one of its failed runs, and that has passed."""

    TYPE = "auto.passed_by_hand"

    run_id: str


class AutoEnded(Event):
    """One call of `ooo auto` has ended. A later one may resume the session."""

    TYPE = "auto.ended"

    status: AutoStatus
    blocker: str | None


AutoEvent = (
    AutoStarted
    | AutoResumed
    | RunChosen
    | Interviewed
    | Seeded
    | SeedApproved
    | Ran
    | WorkRejected
    | Evolved
    | PassedByHand
    | AutoEnded
)
