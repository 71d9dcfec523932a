"""Asks a model for an answer of a given shape. No reply is used until it has been validated."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, ConfigDict, Field, ValidationError

from ..errors import OuroborosError, Refused
from ..frozen import Frozen
from ..redaction import redact_prompt
from ..settings import Settings
from ..text import one_line
from . import truncation
from .contract import Backend, Turn
from .factory import create_backend, with_model
from .faults import Fault, Unavailable
from .patience import Patience, Waiter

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
    """The model's own fault. The world's faults are `Unavailable`."""


class Model:
    def __init__(
        self,
        backend: Backend,
        patience: Patience | None = None,
        part_size: int = Settings.judge_part_size,
    ) -> None:
        self.backend = backend
        self.part_size = part_size
        """The characters of work that one question may hold."""
        self._patience = patience or Patience()

    async def ask(self, prompt: str, shape: type[A]) -> A:
        """Raises NoUsableAnswer, or Unavailable for an outage that waiting did not end."""
        prompt = redact_prompt(prompt)
        problem = correction = ""
        for _ in range(MAX_TRIES):
            turn = await self._answer_in_full(prompt + correction, shape.model_json_schema())
            if turn.fault and turn.fault.kind == "declined":
                raise self._no_answer("", turn.fault.message)
            if turn.fault:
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
        raise self._no_answer(f" in {MAX_TRIES} tries", problem)

    async def _answer_in_full(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        """Never the reply to a prompt of which the server has dropped a part."""
        turn = await self._answer(prompt, schema)
        counted = turn.usage.input_tokens
        if not truncation.may_be_cut(prompt, counted):
            return turn
        turn = await self._answer(truncation.PADDING + prompt, schema)
        if truncation.is_cut(prompt, counted, turn.usage.input_tokens):
            said = f"the server silently cut {len(prompt):,} characters to {counted:,} tokens"
            Fault("too_long", said).raise_if_outage(self.backend.name)
        return turn

    async def _answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        name = self.backend.name
        waiter = Waiter(name, self._patience)
        turn = await self.backend.answer(prompt, schema)
        while turn.fault and await waiter.wait_out(turn.fault):
            turn = await self.backend.answer(prompt, schema)
        if turn.fault and turn.fault.kind == "timed_out":
            hint = "Go on when the provider is back, or raise OUROBOROS_MODEL_TIMEOUT."
            raise Unavailable(f"{name} is too slow: {turn.fault.message}.", hint)
        if turn.fault:
            turn.fault.raise_if_outage(name)
        return turn

    def _no_answer(self, tries: str, problem: str) -> NoUsableAnswer:
        return NoUsableAnswer(
            f"{self.backend.name} gave no usable answer{tries}: {one_line(problem, 300)}",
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
    reply = re.sub(r"(?s)\A\s*<think>.*?</think>", "", reply)
    fenced = re.fullmatch(r"```\w*\s(.*)```", reply.strip(), re.DOTALL)
    return (fenced[1] if fenced else reply).encode(errors="replace")


def _first_problem(invalid: ValidationError) -> str:
    error = invalid.errors()[0]
    return ": ".join(filter(None, [".".join(map(str, error["loc"])), error["msg"]]))
