"""Checks a tool call's arguments, and picks the command that they mean. No I/O."""

import json
import shlex
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue, TypeAdapter, ValidationError

from ...kernel.errors import BadInput
from ...kernel.text import did_you_mean, listed, one_line
from .catalog import WORDS, Argument, Route, Tool
from .schemas import json_type
from .unsupported import ADVICE

Values = Mapping[str, JsonValue]

# Beyond this, JSON parsers disagree about a number's value.
_LARGEST_NUMBER = 2**53


def read_arguments(tool: Tool, given: Values) -> tuple[Route, Values]:
    """The route to take, and the value of each of its arguments, defaults included.

    Every argument that is given either reaches the route or is refused by name.
    """
    # Skills and models send "" or null for an argument that they mean to leave out.
    given = {name: value for name, value in given.items() if value not in (None, "", [], {})}
    arguments = tool.arguments
    _refuse_undeclared(tool, [name for name in given if name not in arguments])
    values = {name: _checked(name, arguments[name], value) for name, value in given.items()}
    route = next((each for each in tool.routes if _applies(each, values)), tool.routes[-1])
    if missing := [name for name in route.required if name not in values]:
        raise BadInput(f"{tool.name} needs {_quoted(missing)}.")
    _refuse_unused(tool, route, values)
    found = ((name, values.get(name, each.default)) for name, each in route.arguments.items())
    return route, {name: value for name, value in found if value is not None}


def _refuse_undeclared(tool: Tool, names: list[str]) -> None:
    if not names:
        return
    hints = (ADVICE.get(name) or did_you_mean(name[:80], tool.arguments) for name in names[:20])
    again = f"Call again without that. It takes {listed(tool.arguments, 20) or 'no argument'}."
    hint = " ".join([*dict.fromkeys(filter(None, hints)), again])
    raise BadInput(f"{tool.name} has no argument {_quoted(names)}.", hint)


def _refuse_unused(tool: Tool, route: Route, values: Values) -> None:
    """Refuses arguments that the tool has, but that this call would not act on."""
    # A route without arguments does no work. It only tells the caller what is missing.
    unused = [name for name in values if name not in route.arguments and name not in route.when]
    if unused and route.arguments:
        message = f"In this call, {tool.name} would make no use of {_quoted(unused)}."
        raise BadInput(message, f"It would use only {listed(route.arguments, 20)}.")
    for target in {each.target for each in route.arguments.values() if not each.target.repeatable}:
        rivals = [n for n, each in route.arguments.items() if each.target == target and n in values]
        if len(rivals) > 1:
            raise BadInput(f"{tool.name} takes only one of {_quoted(rivals)}.")


def _quoted(names: list[str]) -> str:
    return listed((f"`{one_line(name, 80)}`" for name in names), 20)


def _applies(route: Route, values: Values) -> bool:
    return all(
        (name in values) == wanted if isinstance(wanted, bool) else values.get(name) in wanted
        for name, wanted in route.when.items()
    )


def _checked(name: str, argument: Argument, value: JsonValue) -> JsonValue:
    if argument.conversion == "json":
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if not argument.target.repeatable:
        return _checked_item(name, argument, value)
    if argument.target == WORDS and isinstance(value, str):
        value = [*_split_words(value)]
    items = value if isinstance(value, list) else [value]
    return [_checked_item(name, argument, item) for item in items]


def _split_words(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        return line.split()


def _checked_item(name: str, argument: Argument, given: JsonValue) -> JsonValue:
    annotation, wanted = _expected(argument)
    # A line in a chat cannot tell 5 from "5", so every scalar is read from its text.
    value = json.dumps(given) if isinstance(given, bool | int | float) else given
    try:
        return TypeAdapter[JsonValue](annotation).validate_python(value)
    except ValidationError:
        message = f"`{name}` must be {wanted}, not {one_line(json.dumps(given), 80)}."
        raise BadInput(message) from None


def _expected(argument: Argument) -> tuple[Any, str]:
    """The type that pydantic checks a value against, and the same in words."""
    kind, lowest = json_type(argument), argument.target.minimum
    if argument.enum:
        return Literal[argument.enum], f"one of {', '.join(argument.enum)}"
    if kind == "boolean":
        return bool, "true or false"
    if kind == "string" and argument.conversion == "file":
        return str, "text"
    if kind == "string":
        # No command line or path can hold that character.
        return Annotated[str, Field(pattern=r"^[^\x00]*$")], "text without a NUL character"
    bounds = Field(ge=-_LARGEST_NUMBER if lowest is None else lowest, le=_LARGEST_NUMBER)
    at_least = "" if lowest is None else f", {lowest} or more"
    if kind == "integer":
        return Annotated[int, bounds], f"a whole number{at_least}"
    return Annotated[float, bounds, Field(allow_inf_nan=False)], f"a number{at_least}"
