"""Asks a model for an answer of a given shape. No reply is used until it has been validated."""

import re
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from ..errors import OuroborosError, Refused
from ..frozen import Frozen
from ..redaction import redact_prompt
from ..settings import Settings
from ..text import one_line
from .contract import Backend
from .factory import create_backend, with_model

MAX_TRIES = 3

ModelRole = Literal["interview", "planning", "judge", "qa", "reflect"]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text.strip()


# For the shapes of a model's answers.
Text = Annotated[str, AfterValidator(_not_blank)]
Share = Annotated[float, Field(ge=0, le=1)]


class Answer(Frozen):
    """The base of shapes to ask for.

    Give no field a default: providers' strict mode wants every key required and no others.
    """

    model_config = ConfigDict(extra="forbid")


A = TypeVar("A", bound=Answer)


class NoUsableAnswer(OuroborosError):
    pass


class Model:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    async def ask(self, prompt: str, shape: type[A]) -> A:
        """Raises NoUsableAnswer, or Unavailable for a bad login or a rate limit."""
        prompt = redact_prompt(prompt)
        problem = correction = ""
        for _ in range(MAX_TRIES):
            turn = await self.backend.answer(prompt + correction, shape.model_json_schema())
            if turn.fault:
                turn.fault.raise_if_lasting(self.backend.name)
                problem = turn.fault.message
                continue
            try:
                return shape.model_validate_json(_unfenced(turn.text), strict=True)
            except ValidationError as invalid:
                problem = _first_problem(invalid)
                correction = (
                    f"\nYour last reply could not be used ({problem}). "
                    "Reply with one JSON object that fits the schema, and nothing else.\n"
                )
        raise NoUsableAnswer(
            f"{self.backend.name} gave no usable answer in {MAX_TRIES} tries: "
            + one_line(problem, 300),
            "Try again, or choose another model with --llm-backend or OUROBOROS_MODEL.",
        )


def find_model(settings: Settings, role: ModelRole | None = None) -> Model | None:
    """The model that the settings name for the role, else the usual one."""
    choice = role and getattr(settings, f"{role}_model")
    backend = create_backend(with_model(settings, choice) if choice else settings)
    return Model(backend) if backend else None


def create_model(settings: Settings, role: ModelRole | None = None) -> Model:
    """For a command that cannot do without one."""
    if model := find_model(settings, role):
        return model
    raise Refused(
        "This needs a model, and none is at hand (runtime `command` offers none).",
        "Install an agent CLI and name it, as in --llm-backend claude, or use\n"
        "--llm-backend openai with OPENAI_API_KEY (or OPENAI_BASE_URL) and OUROBOROS_MODEL.",
    )


def _unfenced(reply: str) -> bytes:
    """JSON amid prose is not looked for: it may be a quotation from the work under review."""
    fenced = re.fullmatch(r"```\w*\s(.*)```", reply.strip(), re.DOTALL)
    return (fenced[1] if fenced else reply).encode(errors="replace")


def _first_problem(invalid: ValidationError) -> str:
    error = invalid.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, error["loc"])), error["msg"]]))
