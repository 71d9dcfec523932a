"""What a product manager's interview does next, and what it makes of a reply. No I/O."""

from collections.abc import Sequence
from typing import Literal

from ..interview.conversation import DONE, QUESTIONS_A_ROUND, is_word, show_questions
from .answers import OpenPoint, ProductRound
from .state import (
    Planning,
    PlanningEvent,
    ProductDrafted,
    QuestionsAnswered,
    QuestionsClosed,
    QuestionsPutOff,
)

LATER = "later"


def next_step(planning: Planning, max_rounds: int) -> Literal["draft", "ask", "write"]:
    if planning.due and not planning.is_closed and planning.rounds <= max_rounds:
        return "ask"
    return "write" if planning.is_current else "draft"


def after_model_reply(planning: Planning, draft: ProductRound) -> ProductDrafted:
    """Only product questions are asked, and none that the user has put off."""
    points = (each for each in draft.open_points if each.classification == "planning")
    due = [each for each in points if each.question not in planning.put_off]
    return ProductDrafted(draft=draft, due=tuple(due[:QUESTIONS_A_ROUND]))


def after_user_answer(answer: str, points: Sequence[OpenPoint]) -> PlanningEvent:
    """`points` are those that were asked. An empty answer accepts what was recommended."""
    if is_word(answer, DONE):
        return QuestionsClosed()
    if is_word(answer, LATER):
        return QuestionsPutOff(count=len(points))
    answer = answer or points[0].recommended
    return QuestionsAnswered(question=show_questions(points), answer=answer, count=len(points))
