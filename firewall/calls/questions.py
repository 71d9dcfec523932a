"""A plugin's questions to the user's model, within a budget."""

from typing import Any, Self

from pydantic import ConfigDict, model_validator

from ...kernel.runtimes.model import Answer, create_model
from ...kernel.runtimes.usage import Usage
from ...plugins.sdk.ouroboros_plugin import Invalid, LimitExceeded, Object
from .session import Session

MAX_TOKENS = 500_000


class Reply(Answer):
    text: str


class Questions:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._usage = Usage()

    async def ask(self, prompt: str, schema: Object | None) -> Any:
        shape = Reply if schema is None else _shape(schema)
        if self._usage.tokens >= MAX_TOKENS:
            raise LimitExceeded(f"runtime.ask: the budget of {MAX_TOKENS:,} tokens is spent.")
        model = create_model(self._session.context.settings)
        # Behind a line of ours, the prompt cannot open with one of an agent CLI's `/commands`.
        answer = await model.ask(f"Answer this request.\n\n{prompt}", shape, self._spend)
        return answer.text if isinstance(answer, Reply) else answer.model_extra

    async def _spend(self, usage: Usage) -> None:
        if self._bill() in self._session.farewell:
            self._session.farewell.remove(self._bill())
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
