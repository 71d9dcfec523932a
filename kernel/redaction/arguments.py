"""Redacts a command's arguments. They are no code, so all that follows a secret's name goes."""

import re
from collections.abc import Collection, Iterable, Sequence

from .findings import Certainty, hide
from .hiding import find_secrets
from .names import strength_of
from .values import certainty_of

_LEADING_NAME = r"([\w.-]++)(?:=|(?<!(?i:\bpass)):(?!:) ?(?=\S++\Z))"
_WHOLE_FLAG = r"--?[A-Za-z][\w.-]*"
_WHOLE_TOKEN = r"(?i:bearer) \S+|(?=.*\d)(?=.*[A-Z])[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}+"


def redact_argv(
    argv: Sequence[str], secret_flags: Iterable[str] = (), secret_values: Iterable[str] = ()
) -> list[str]:
    """One argument out for each one in. `secret_flags` are written as typed: `--pin`, `-p`."""
    flags, values = frozenset(secret_flags), list(secret_values)
    redacted: list[str] = []
    for index, argument in enumerate(argv):
        start = _secret_from(argument, argv[max(index - 2, 0) : index], flags)
        rest = [] if start is None else [(start, len(argument))]
        spans = [*rest, *find_secrets(argument, values, Certainty.POSSIBLE)]
        redacted.append(hide(argument, spans))
    return redacted


def _secret_from(argument: str, before: Sequence[str], flags: Collection[str]) -> int | None:
    """Where a secret begins that fills the rest of the argument, spaces and all."""
    if before and before[-1].lower() in ("bearer", "basic", "token"):
        before = before[:-1]
    flag = before[-1] if before else ""
    if flag in flags or re.fullmatch(_WHOLE_TOKEN, argument):
        return 0
    # `-t` is a token to `ouroboros-ai`, so the plugins written for it count on that.
    if re.fullmatch(_WHOLE_FLAG, flag) and (
        flag == "-t" or certainty_of(flag, argument, "setting")
    ):
        is_next_flag = argument.startswith("--") and re.fullmatch(_WHOLE_FLAG, argument)
        return None if is_next_flag else 0
    if flag in ("-u", "--user") and not argument.partition(":")[2].isdecimal() and ":" in argument:
        return argument.index(":") + 1
    if argument[:2] in flags:
        return 2
    position = 0
    while named := re.compile(_LEADING_NAME).match(argument, position):
        position = named.end()
        if named[1] in flags or named[1] == "-t":
            return position
        if strength_of(named[1]):
            return position if certainty_of(named[1], argument[position:], "setting") else None
        if not named[0].endswith("="):
            break
    return None
