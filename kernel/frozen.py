"""The base of values that are stored in events."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from .settings import Value, upgraded


class Frozen(BaseModel):
    # Built on first use, so that a command pays only for the models that it needs.
    model_config = ConfigDict(frozen=True, defer_build=True)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed. They are validated, as in a new value."""
        shape = type(self)
        if shape.model_config.get("extra") != "allow":
            for name in changes.keys() - shape.model_fields.keys():
                raise TypeError(f"{shape.__name__} has no field `{name}`")
        return shape.model_validate({**self.__dict__, **(self.model_extra or {}), **changes})

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def _upgraded_flags(flags: dict[str, Value]) -> dict[str, Value]:
    return {name: upgraded(name, value) for name, value in flags.items()}


StoredFlags = Annotated[dict[str, Value], AfterValidator(_upgraded_flags)]
"""The settings that a run or session keeps, by name. Old spellings are upgraded on reading."""
