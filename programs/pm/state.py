"""A product manager's interview, as the fold of its events. No I/O."""

from pathlib import Path
from typing import Literal

from ...kernel.runtimes.model import Answer, Text
from ...kernel.store.journal import Payload
from ..interview.conversation import QUESTIONS_A_ROUND, Question
from ..sessions import Session


class OpenPoint(Question):
    classification: Literal["planning", "development", "decide_later"]


class Story(Answer):
    persona: Text
    action: Text
    benefit: Text
    sentence: Text


class Headings(Answer):
    user_stories: Text
    constraints: Text
    success_criteria: Text
    assumptions: Text
    decide_later: Text
    for_developers: Text


class ProductRound(Answer):
    product_name: Text
    goal: Text
    user_stories: list[Story]
    constraints: list[str]
    success_criteria: list[str]
    assumptions: list[str]
    open_points: list[OpenPoint]
    headings: Headings


class Planning(Session):
    KIND = "pm"
    NOUN = "pm interview"
    HINT = "`--resume latest` takes this project's newest."

    idea: str
    repos: tuple[Path, ...]
    folder: Path
    """For pm.md."""
    answers: tuple[tuple[str, str], ...] = ()
    """Each with its question."""
    draft: ProductRound | None = None
    is_current: bool = False
    """Whether the draft takes in every answer."""
    due: tuple[OpenPoint, ...] = ()
    """This round's questions that are still to be asked."""
    put_off: tuple[str, ...] = ()
    rounds: int = 0
    is_closed: bool = False

    def changes(self, event: str, payload: Payload) -> Payload | None:
        match event:
            case "drafted":
                points = ProductRound.model_validate(payload["draft"]).open_points
                due = [
                    p
                    for p in points
                    if p.classification == "planning" and p.question not in self.put_off
                ]
                return {
                    **payload,
                    "is_current": True,
                    "rounds": self.rounds + 1,
                    "due": due[:QUESTIONS_A_ROUND],
                }
            case "answered":
                answers = (*self.answers, (payload["question"], payload["answer"]))
                return {
                    "answers": answers,
                    "due": self.due[payload["count"] :],
                    "is_current": False,
                }
            case "put_off":
                questions = (each.question for each in self.due[: payload["count"]])
                return {"put_off": (*self.put_off, *questions), "due": self.due[payload["count"] :]}
            case "closed":
                return {"is_closed": True}
            case _:
                return None

    def open_questions(self, *, technical: bool) -> list[str]:
        points = self.draft.open_points if self.draft else []
        found = [p.question for p in points if (p.classification == "development") == technical]
        return list(dict.fromkeys(found if technical else [*self.put_off, *found]))


def next_step(planning: Planning, max_rounds: int) -> Literal["draft", "ask", "write"]:
    if planning.due and not planning.is_closed and planning.rounds <= max_rounds:
        return "ask"
    return "write" if planning.is_current else "draft"
