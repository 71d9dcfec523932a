"""An interview, as the fold of its events."""

from typing import get_args

from ...kernel.store.aggregates import Journal
from ...kernel.workspace.project import Project
from ..sessions.state import ModelAsked, Session, SessionAggregate, fold_common
from .ambiguity import ambiguity
from .answers import Clarity, Gap
from .conversation import QUESTIONS_A_ROUND
from .events import (
    Assessed,
    Assumed,
    InterviewCompleted,
    InterviewEvent,
    InterviewMode,
    InterviewResumed,
    InterviewStarted,
    ModeChanged,
    UserAnswered,
)
from .ledger import LedgerEntry


class Interview(Session):
    goal: str
    brief: str
    project: Project | None
    mode: InterviewMode = "asking"
    brownfield: bool = False
    ledger: tuple[LedgerEntry, ...] = ()
    gaps: tuple[Gap, ...] = ()
    """The open questions, the risky ones first."""
    due: int = 0
    """How many of the first gaps are still to be asked in this round."""
    clarity: Clarity | None = None
    is_assessed: bool = False
    """Whether `clarity` takes the whole ledger into account."""
    rounds: int = 0
    rounds_alone: int = 0
    """The rounds of assuming since the user last answered."""
    clear_in_a_row: int = 0

    @property
    def ambiguity(self) -> float | None:
        return self.clarity and ambiguity(self.clarity, self.brownfield)

    @property
    def risks(self) -> tuple[Gap, ...]:
        return tuple(gap for gap in self.gaps if gap.risk != "none")

    @property
    def questions(self) -> tuple[Gap, ...]:
        """The gaps that the user's next answer would close."""
        if self.mode == "closing":
            return self.gaps
        if self.mode == "assuming" and self.risks:
            return self.risks[:QUESTIONS_A_ROUND]
        return self.gaps[: self.due or QUESTIONS_A_ROUND]

    def passes(self, gate: float) -> bool:
        score = self.ambiguity
        return self.is_assessed and score is not None and score <= gate and not self.risks


def fold(interview: Interview | None, event: InterviewEvent) -> Interview:
    if isinstance(event, InterviewStarted):
        return Interview(**dict(event))
    assert interview
    match event:
        case InterviewResumed() | ModelAsked():
            return fold_common(interview, event)
        case Assessed():
            return _assessed(interview, _upgraded(interview, event) if event.due is None else event)
        case UserAnswered():
            return interview.but(
                ledger=interview.ledger + event.entries,
                gaps=interview.gaps[event.questions :],
                due=max(0, interview.due - event.questions),
                is_assessed=False,
                rounds_alone=0,
                mode="assuming" if interview.mode == "assuming" else "asking",
            )
        case Assumed():
            ledger = interview.ledger + event.entries
            return interview.but(ledger=ledger, gaps=interview.risks, due=0, is_assessed=False)
        case ModeChanged():
            return interview.but(mode=event.mode)
        case InterviewCompleted():
            ledger = interview.ledger + event.entries
            return interview.but(ledger=ledger, gaps=(), due=0, mode="completed")


def _assessed(interview: Interview, event: Assessed) -> Interview:
    kept = (each for n, each in enumerate(interview.ledger, start=1) if n not in event.withdrawn)
    return interview.but(
        ledger=tuple(dict.fromkeys([*kept, *event.entries])),
        gaps=event.gaps,
        due=event.due,
        clarity=event.clarity,
        brownfield=event.brownfield,
        is_assessed=True,
        rounds=interview.rounds + 1,
        rounds_alone=interview.rounds_alone + (interview.mode == "assuming"),
        clear_in_a_row=interview.clear_in_a_row + 1 if event.clear else 0,
    )


def _upgraded(interview: Interview, event: Assessed) -> Assessed:
    """Release 0.1.0 stored the model's raw reply. This is what it made of that: never edit it."""
    models_own = [n for n, each in enumerate(interview.ledger, start=1) if each.is_the_models]
    gaps = {gap.question: gap for gap in event.gaps + interview.risks}
    return event.but(
        withdrawn=[number for number in event.withdrawn if number in models_own],
        gaps=sorted(gaps.values(), key=lambda gap: gap.risk == "none"),
        due=min(len(gaps), 3),
    )


INTERVIEWS = SessionAggregate[Interview, InterviewEvent](
    "interview",
    Interview,
    get_args(InterviewEvent),
    fold,
    flags_changed=InterviewResumed,
    hint="`ooo interview list` shows them.",
)
InterviewJournal = Journal[Interview, InterviewEvent]
