"""Validates a call's arguments against its command's declaration. No I/O."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

from ..kernel.config import checked_flag
from ..kernel.errors import BadInput
from ..kernel.settings import SETTINGS
from ..kernel.text import did_you_mean, listed, one_line
from ..plugins.manifest import Command, Manifest, Parameter
from .call import Call

# By declared type: the Python types that fit, and the same in words. Any other type is text.
_TYPES: Mapping[str, tuple[tuple[type, ...], str]] = {
    "boolean": ((bool,), "true or false"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
}


def validated_arguments(manifest: Manifest, command: Command, call: Call) -> dict[str, object]:
    """A value for each keyword of a first-party command, defaults included. Raises BadInput.

    A plugin takes words, which it parses itself. Its declaration cannot be held against them,
    since many manifests leave flags out, or list as positional what is typed as a flag.
    """
    title = f"`ooo {command.namespace} {command.name}`"
    if manifest.source_type != "first_party":
        if call.arguments:
            raise BadInput(f"{title} is a plugin's command, and takes words, not named arguments.")
        return {}
    if call.argv:
        raise BadInput(f"{title} takes named arguments, not words.")
    declared = {each.keyword: each for each in command.parameters}
    for name in call.arguments:
        if name not in declared:
            hint = did_you_mean(name, declared) or f"It takes {listed(declared, 40) or 'none'}."
            raise BadInput(f"{title} has no argument `{one_line(name, 80)}`.", hint)
    return {
        keyword: _validated(command, parameter, call.arguments.get(keyword))
        for keyword, parameter in declared.items()
    }


def _validated(command: Command, parameter: Parameter, given: object) -> object:
    """None stands for an argument that was left out."""
    label = parameter.name.upper() if parameter in command.arguments else parameter.flag
    if given is None or (parameter.repeatable and given in ((), [])):
        if parameter.required:
            raise BadInput(f"`ooo {command.namespace} {command.name}` needs {label}.")
        return _default(parameter)
    if not parameter.repeatable:
        _check_value(parameter, label, given)
        return given
    if not isinstance(given, list | tuple):
        raise _mismatch(parameter, label, "a list", given)
    values = tuple(cast(Sequence[object], given))
    for value in values:
        _check_value(parameter, label, value)
    return values


def _default(parameter: Parameter) -> object:
    if parameter.repeatable:
        return ()
    return False if parameter.type == "boolean" else parameter.default


def _check_value(parameter: Parameter, label: str, value: object) -> None:
    types, wanted = _TYPES.get(parameter.type, ((str,), "text"))
    # To Python, True is a whole number.
    if not isinstance(value, types) or isinstance(value, bool) != (parameter.type == "boolean"):
        raise _mismatch(parameter, label, wanted, value)
    if isinstance(value, float) and not math.isfinite(value):
        raise _mismatch(parameter, label, wanted, value)
    if isinstance(value, int | float):
        if parameter.minimum is not None and value < parameter.minimum:
            raise _mismatch(parameter, label, f"{parameter.minimum} or more", value)
        if parameter.maximum is not None and value > parameter.maximum:
            raise _mismatch(parameter, label, f"at most {parameter.maximum}", value)
    if parameter.choices and value not in parameter.choices:
        raise _mismatch(parameter, label, f"one of {', '.join(parameter.choices)}", value)
    # An option that is named after a setting overrides it, and so takes the same words.
    if value and parameter.type == "string" and parameter.keyword in SETTINGS:
        checked_flag(parameter.keyword, str(value))


def _mismatch(parameter: Parameter, label: str, wanted: str, value: object) -> BadInput:
    instead = "" if parameter.secret else f", not {one_line(repr(value), 80)}"
    return BadInput(f"{label} must be {wanted}{instead}.")
