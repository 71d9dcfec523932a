"""A call as it may be stored and shown, without its secrets. The command gets the real values."""

import hashlib
import json
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import cast

from ..kernel.redaction import MARKER, redact_argv
from ..kernel.text import one_line
from ..plugins.manifest import Command, Parameter
from .call import Call, CallRecord, Target

MAX_STORED_ARGUMENTS = 200
MAX_STORED_LENGTH = 1000


def record_of(call: Call, target: Target) -> CallRecord:
    command = target.manifest and target.manifest.command(call.command)
    secrets, shown = [*target.secrets], list[str]()
    # Without the command's declaration any argument could be a secret, so none is recorded.
    if command:
        argv = [*_as_argv(command, call.arguments), *call.argv]
        secrets += _marked_secrets(command, argv)
        shown = _redacted(command, argv, secrets)
    name = one_line(redact_argv([call.command], secret_values=secrets)[0], 80)
    return CallRecord(target.trail(_command_field(target.namespace, name, shown)), shown, secrets)


def command_line(command: Command, redacted_argv: Sequence[str]) -> str:
    return one_line(shlex.join(["ooo", command.namespace, command.name, *redacted_argv]))


def _as_argv(command: Command, arguments: Mapping[str, object]) -> list[str]:
    """A first-party call's values, as they would be typed."""
    argv: list[str] = []
    for parameter in command.parameters:
        given = arguments.get(parameter.keyword)
        values = cast(Sequence[object], given) if isinstance(given, list | tuple) else [given]
        for value in (each for each in values if each is not None and each is not False):
            text = value if isinstance(value, str) else json.dumps(value, default=str)
            if parameter in command.arguments:
                argv.append(text)
            else:
                argv += [parameter.flag] if value is True else [parameter.flag, text]
    return argv


def _redacted(command: Command, argv: Sequence[str], secret_values: Collection[str]) -> list[str]:
    secret = [each for each in command.parameters if each.secret]
    shown = redact_argv(argv, [flag for each in secret for flag in _flags(each)], secret_values)
    for index in _secret_positions(command, argv):
        shown[index] = MARKER
    return shown


def _marked_secrets(command: Command, argv: Sequence[str]) -> list[str]:
    """The values that the manifest calls secret, so that they can be hidden in other text too."""
    flags = {flag for each in command.options if each.secret for flag in _flags(each)}
    values = [argv[index] for index in _secret_positions(command, argv)]
    for word, following in zip(argv, [*argv[1:], ""], strict=False):
        flag, joined, value = word.partition("=")
        if flag in flags:
            values.append(value if joined else following)
    return values


def _command_field(namespace: str, name: str, shown: Sequence[str]) -> dict[str, object]:
    joined = "\0".join(shown).encode(errors="backslashreplace")
    return {
        "namespace": namespace,
        "name": name,
        "argv": [_storable(word) for word in shown[:MAX_STORED_ARGUMENTS]],
        "argv_summary": {
            "argc": len(shown),
            "byte_length": len(joined),
            "sha256": hashlib.sha256(joined).hexdigest(),
        },
    }


def _storable(word: str) -> str:
    text = word.encode(errors="backslashreplace").decode()
    return text if len(text) <= MAX_STORED_LENGTH else text[: MAX_STORED_LENGTH - 1] + "…"


def _flags(parameter: Parameter) -> list[str]:
    short = [f"-{parameter.short}"] if parameter.short else []
    return [parameter.flag, f"--{parameter.name}", *short]


def _secret_positions(command: Command, argv: Sequence[str]) -> Iterator[int]:
    """The indexes of the words that may be a secret positional argument.

    An undeclared flag may or may not take a value, so all words after one count as secret.
    """
    if not any(each.secret for each in command.arguments):
        return
    options = {flag: each for each in command.options for flag in _flags(each)}
    position, unsure, is_value, flags_ended = 0, False, False, False
    for index, word in enumerate(argv):
        option = None if flags_ended else options.get(word.partition("=")[0])
        if is_value:
            is_value = False
        elif word == "--" and not flags_ended:
            flags_ended = True
        elif option:
            is_value = option.type != "boolean" and "=" not in word
        else:
            unsure = unsure or (word.startswith("-") and not flags_ended)
            if unsure or command.arguments[min(position, len(command.arguments) - 1)].secret:
                yield index
            position += 1
