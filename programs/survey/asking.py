"""Asks a model about a project, and shows it more of the code if it asks for that."""

import asyncio
from typing import Any, TypeVar

from pydantic import ConfigDict, Field

from ...kernel.prompts import render_prompt
from ...kernel.runtimes.model import Answer, Model
from . import FULL, Survey, show

MOST_ROUNDS = 2
MOST_A_ROUND = 6


def _require_every_key(schema: dict[str, Any]) -> None:
    schema["required"] = list(schema["properties"])


# Providers' strict mode wants every key required, also those that an answer can do without.
EVERY_KEY_ASKED = ConfigDict(json_schema_extra=_require_every_key)


class Informed(Answer):
    model_config = EVERY_KEY_ASKED

    look_up: list[str] = Field(default_factory=list[str], exclude=True)


A = TypeVar("A", bound=Informed)


async def ask_about(
    survey: Survey, model: Model, question: str, shape: type[A], size: int = FULL
) -> A:
    """The project comes first and only grows, so each prompt begins as the one before it did."""
    shown = survey.passages(size)
    context = survey.describe_with(shown)
    rounds_left = MOST_ROUNDS if survey.files else 0
    while True:
        closing = render_prompt(__file__, "look_up", may_look_up=rounds_left, most=MOST_A_ROUND)
        answer = await model.ask(f"{context}\n# Your task\n{question}{closing}", shape)
        if not (answer.look_up and rounds_left):
            return answer.but(look_up=[])
        found = await asyncio.to_thread(survey.look_up, answer.look_up[:MOST_A_ROUND], shown)
        context += f"\nYou looked up more.\n{show(found) if found else 'Nothing was found.'}\n"
        shown, rounds_left = shown + found, rounds_left - 1 if found else 0
