"""What can happen in an interview. These types and fields are a stored format."""

from typing import Literal

from ...kernel.store.aggregates import Event
from ...kernel.workspace.project import Project
from ..sessions.state import FlagsChanged, ModelAsked, SessionStarted
from .answers import Clarity, Gap
from .ledger import LedgerEntry

InterviewMode = Literal["asking", "closing", "assuming", "completed"]
"""`closing`: the user has said `done`, or the rounds are used up.
`assuming`: the user has left the gaps to the model."""


class InterviewStarted(SessionStarted):
    TYPE = "interview.started"

    goal: str
    brief: str
    project: Project | None


class InterviewResumed(FlagsChanged):
    TYPE = "interview.resumed"


class Assessed(Event):
    """The model has read all that is known so far. This begins a round."""

    TYPE = "interview.assessed"

    entries: tuple[LedgerEntry, ...]
    withdrawn: tuple[int, ...]
    """The numbers of the ledger's entries that no longer hold, counted from 1."""
    gaps: tuple[Gap, ...]
    """All that are open now, in the order in which they are asked."""
    due: int | None = None
    """How many of those are asked in this round. Release 0.1.0 did not record it."""
    clarity: Clarity
    brownfield: bool
    clear: bool


class UserAnswered(Event):
    TYPE = "interview.response.recorded"

    entries: tuple[LedgerEntry, ...]
    questions: int
    """How many of the first gaps the answer closes."""


class Assumed(Event):
    """The gaps that carry no risk were closed with their recommended answers."""

    TYPE = "interview.assumed"

    entries: tuple[LedgerEntry, ...]


class ModeChanged(Event):
    TYPE = "interview.turned"

    mode: InterviewMode


class InterviewCompleted(Event):
    TYPE = "interview.completed"

    entries: tuple[LedgerEntry, ...]
    """Assumptions for the gaps that were still open."""


InterviewEvent = (
    InterviewStarted
    | InterviewResumed
    | ModelAsked
    | Assessed
    | UserAnswered
    | Assumed
    | ModeChanged
    | InterviewCompleted
)
