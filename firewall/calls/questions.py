"""A plugin's questions to the user's model, within a budget."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from ...kernel.runtimes.contract import Backend, Turn
from ...kernel.runtimes.model import Answer, Model, create_model
from ...kernel.runtimes.usage import Usage
from ...plugins.sdk.ouroboros_plugin import Invalid, LimitExceeded, Object
from .session import CallSession


class Reply(Answer):
    text: str


class _Counted:
    """A backend that reports what each answer cost, an unusable one too."""

    def __init__(self, backend: Backend, on_usage: Callable[[Usage], None]) -> None:
        self.name, self._backend, self._on_usage = backend.name, backend, on_usage

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        turn = await self._backend.answer(prompt, schema)
        self._on_usage(turn.usage)
        return turn


class Questions:
    def __init__(self, session: CallSession) -> None:
        self._session = session
        self._usage = Usage()

    async def ask(self, prompt: str, schema: Object | None) -> Any:
        shape = Reply if schema is None else _shape(schema)
        if self._usage.tokens >= (budget := self._session.quota("tokens")):
            self._session.tell_of_quota("tokens")
            raise LimitExceeded(f"runtime.ask: the budget of {budget:,} tokens is spent.")
        model = Model(_Counted(create_model(self._session.context.settings).backend, self._spend))
        # Our line comes first, so that an agent CLI cannot take the prompt for a `/command`.
        answer = await model.ask(f"Answer this request.\n\n{prompt}", shape)
        return answer.text if isinstance(answer, Reply) else answer.model_extra

    def _spend(self, usage: Usage) -> None:
        if self._bill() in self._session.closing_notes:
            self._session.closing_notes.remove(self._bill())
        self._usage += usage
        self._session.tell_later(self._bill())

    def _bill(self) -> str:
        return f"{self._session.plugin} asked your model: {self._usage.describe()}."


def _shape(given: Object) -> type[Answer]:
    import jsonschema

    try:
        jsonschema.Draft202012Validator.check_schema(given)
    except jsonschema.SchemaError as error:
        raise Invalid(f"runtime.ask: `schema` is no JSON Schema: {error.message}.") from None
    schema = {"title": "Reply"} | _strict(given)

    class Shaped(Answer):
        model_config = ConfigDict(extra="allow")

        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> Object:
            return schema

        @model_validator(mode="after")
        def fits(self) -> Self:
            try:
                jsonschema.validate(self.model_extra, schema)
            except jsonschema.ValidationError as error:
                raise ValueError(f"{error.json_path}: {error.message}") from None
            return self

    return Shaped


def _strict(schema: Object) -> Object:
    """Providers' strict mode wants every property required, and no others allowed."""
    strict = dict(schema)
    if "object" in schema.get("type", ""):
        properties = {name: _strict(each) for name, each in schema.get("properties", {}).items()}
        strict.update(properties=properties, required=list(properties), additionalProperties=False)
    if "items" in schema:
        strict["items"] = _strict(schema["items"])
    if "anyOf" in schema:
        strict["anyOf"] = [_strict(each) for each in schema["anyOf"]]
    return strict
