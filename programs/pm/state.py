"""A product manager's interview, as the fold of its events. The events are a stored format."""

from pathlib import Path
from typing import get_args

from ...kernel.store.aggregates import Event, Journal
from ..sessions.state import (
    FlagsChanged,
    ModelAsked,
    Session,
    SessionAggregate,
    SessionStarted,
    fold_common,
)
from .answers import OpenPoint, ProductRound


class PlanningStarted(SessionStarted):
    TYPE = "pm.started"

    idea: str
    repos: tuple[Path, ...]
    folder: Path


class PlanningResumed(FlagsChanged):
    TYPE = "pm.resumed"


class ProductDrafted(Event):
    TYPE = "pm.drafted"

    draft: ProductRound
    due: tuple[OpenPoint, ...] | None = None
    """The questions of this round. Release 0.1.0 did not record them."""


class QuestionsAnswered(Event):
    TYPE = "pm.answered"

    question: str
    answer: str
    count: int


class QuestionsPutOff(Event):
    TYPE = "pm.put_off"

    count: int


class QuestionsClosed(Event):
    TYPE = "pm.closed"


PlanningEvent = (
    PlanningStarted
    | PlanningResumed
    | ModelAsked
    | ProductDrafted
    | QuestionsAnswered
    | QuestionsPutOff
    | QuestionsClosed
)


class Planning(Session):
    idea: str
    repos: tuple[Path, ...]
    folder: Path
    """Where pm.md is written."""
    answers: tuple[tuple[str, str], ...] = ()
    """Pairs of question and answer."""
    draft: ProductRound | None = None
    is_current: bool = False
    """Whether the draft takes every answer into account."""
    due: tuple[OpenPoint, ...] = ()
    """This round's questions that are still to be asked."""
    put_off: tuple[str, ...] = ()
    rounds: int = 0
    is_closed: bool = False

    def open_questions(self, *, technical: bool) -> list[str]:
        points = self.draft.open_points if self.draft else []
        found = [p.question for p in points if (p.classification == "development") == technical]
        return list(dict.fromkeys(found if technical else [*self.put_off, *found]))


def fold(planning: Planning | None, event: PlanningEvent) -> Planning:
    if isinstance(event, PlanningStarted):
        return Planning(**dict(event))
    assert planning
    match event:
        case PlanningResumed() | ModelAsked():
            return fold_common(planning, event)
        case ProductDrafted():
            return planning.but(
                draft=event.draft,
                due=_due_in_0_1_0(planning, event.draft) if event.due is None else event.due,
                is_current=True,
                rounds=planning.rounds + 1,
            )
        case QuestionsAnswered():
            return planning.but(
                answers=(*planning.answers, (event.question, event.answer)),
                due=planning.due[event.count :],
                is_current=False,
            )
        case QuestionsPutOff():
            questions = tuple(each.question for each in planning.due[: event.count])
            return planning.but(
                put_off=planning.put_off + questions, due=planning.due[event.count :]
            )
        case QuestionsClosed():
            return planning.but(is_closed=True)


def _due_in_0_1_0(planning: Planning, draft: ProductRound) -> list[OpenPoint]:
    """What that release asked, which its events do not say. Never edit it."""
    points = (each for each in draft.open_points if each.classification == "planning")
    return [each for each in points if each.question not in planning.put_off][:3]


PLANNINGS = SessionAggregate[Planning, PlanningEvent](
    "pm",
    Planning,
    get_args(PlanningEvent),
    fold,
    flags_changed=PlanningResumed,
    noun="pm interview",
    hint="`--resume latest` takes this project's newest.",
)
PlanningJournal = Journal[Planning, PlanningEvent]
