"""Questions to the user, each with a recommended answer, and the text that users hand in."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...kernel.context import User
from ...kernel.documents import read_text
from ...kernel.errors import EXIT_PAUSED, BadInput, OuroborosError, Refused
from ...kernel.files import given_path
from ...kernel.redaction.files import is_withheld
from ...kernel.redaction.project import learn_project_secrets
from ...kernel.runtimes.model import Answer, Text
from ...kernel.text import counted, one_line

MAX_GOAL_CHARACTERS = 50_000
MAX_ANSWER_CHARACTERS = 10_000
QUESTIONS_A_ROUND = 3
DONE = "done"


class Question(Answer):
    question: Text
    recommended: Text


class UserLeft(OuroborosError):
    exit_code = EXIT_PAUSED


async def ask_user(user: User, question: Question, number: int) -> str:
    """What was typed. An empty answer means the recommended one."""
    user.tell(f"\n{show_questions([question], number)}")
    while (answer := await user.ask("> ")) is not None:
        try:
            return answer and checked_text(answer, "An answer", MAX_ANSWER_CHARACTERS)
        except BadInput as mistake:
            user.tell(mistake.message)
    raise UserLeft("Your answers so far are stored.")


def no_round_left(id: str, max_rounds: int, hint: str) -> Refused:
    limit = counted(max_rounds, "round")
    return Refused(f"{id} has reached its limit of {limit}, so the answer was not taken.", hint)


def show_questions(questions: Sequence[Question], first: int = 1) -> str:
    return "\n".join(
        f"{number}. {one_line(each.question)}\n   Recommended: {one_line(each.recommended)}"
        for number, each in enumerate(questions, start=first)
    )


def is_word(answer: str, word: str) -> bool:
    """Whether the whole answer is one of the words that steer an interview."""
    return answer.strip().rstrip(".!").casefold() == word


def checked_text(text: str, what: str, limit: int) -> str:
    if not text.strip():
        raise BadInput(f"{what} is empty.")
    if len(text) > limit:
        raise BadInput(f"{what} has at most {limit:,} characters, and this has {len(text):,}.")
    if text != text.encode(errors="replace").decode():
        raise BadInput(f"{what} is not UTF-8 text.", "Check the terminal's encoding.")
    return text.strip().replace("\r\n", "\n")


def read_goal(cwd: Path, goal: str | None, brief: str | None, example: str) -> tuple[str, str]:
    """The goal, and the document that goes with it. A document alone is the goal."""
    document = ""
    if brief:
        path = given_path(cwd, brief)
        document = checked_text(_read_for_model(path), str(path), MAX_GOAL_CHARACTERS)
    if goal and goal.strip():
        return checked_text(goal, "A goal", MAX_GOAL_CHARACTERS), document
    if not document:
        raise BadInput("There is no goal.", f"Say what you want: {example}")
    return document, ""


class Given(NamedTuple):
    text: str
    source: str
    """Named in the result, so that a mistyped path which was taken for text stands out."""


def text_or_file(cwd: Path, given: str, what: str, limit: int) -> Given:
    path = given_path(cwd, given)
    learn_project_secrets(cwd)
    # Not Path.exists, which raises for a text that is too long to be a name.
    if not given.strip() or not os.path.exists(path):  # noqa: PTH110
        return Given(checked_text(given, what, limit), "the text given")
    return Given(checked_text(_read_for_model(path), str(path), limit), str(path))


def _read_for_model(path: Path) -> str:
    text = read_text(path)
    if any(is_withheld(each.as_posix(), text) for each in (path, path.resolve())):
        hint = "Copy what the model should read into a file of another name."
        raise BadInput(f"{path} looks like a file of secrets, and those go to no model.", hint)
    return text


def is_quoted_from(quote: str, text: str) -> bool:
    """Whether a model's quotation is really there, spacing and case aside."""
    wanted, whole = ("".join(each.split()).casefold() for each in (quote, text))
    return bool(wanted) and wanted in whole
