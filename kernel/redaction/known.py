"""The values that this process knows to be secret, and where they stand in a text.

They belong to the process, as its environment does: every exit needs them, and none is stored.
"""

import json
import os
import re
from binascii import b2a_base64
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from urllib.parse import quote, quote_plus, unquote

from .findings import MARKER, Certainty, Span, lowered
from .named import named_values
from .names import Strength, strength_of
from .shapes import shaped_secrets
from .values import is_stand_in, looks_random

# A shorter value is in many a path and number. It is hidden only when a caller names it.
SHORTEST_VALUE = 6
_SHORTEST_WORD = 8
_SHORTEST_IN_BASE64 = 12


@cache
def known_secrets() -> dict[str, frozenset[str]]:
    """Each value, with its spellings."""
    return {value: spellings_of(value) for value in secrets_among(os.environ)}


def learn_secrets(values: Iterable[str]) -> None:
    known_secrets().update({value: spellings_of(value) for value in values})


def secrets_among(variables: Mapping[str, str]) -> set[str]:
    """The values that have a secret's name, and the passwords and tokens inside the others."""
    found: set[str] = set()
    plain = {value for name, value in variables.items() if not strength_of(name)}
    for name, value in variables.items():
        if is_telling(name, value.strip()) and not (value in plain and value.isalpha()):
            found |= {value.strip(), *(line for line in value.split() if looks_random(line))}
        elif "://" in value:
            found |= secrets_inside(value)
    return found


def secrets_inside(text: str) -> set[str]:
    lower = lowered(text)
    spans = (
        *shaped_secrets(text, lower, Certainty.LIKELY),
        *named_values(text, lower, Certainty.LIKELY),
    )
    values = {spell(text[start:end]) for start, end in spans for spell in (str, unquote)}
    return {value for value in values if is_telling("password", value)}


def is_telling(name: str, value: str) -> bool:
    """Whether to hide it wherever it stands. Hiding `postgres` or `3600` would mangle code."""
    strength = strength_of(name)
    if not strength or len(value) < SHORTEST_VALUE:
        return False
    if looks_random(value):
        return not value.startswith("/") or not os.path.exists(value)  # noqa: PTH110
    if is_stand_in(value, name) and not re.fullmatch(r"(?=.*\d)(?=.*[A-Z])[^\s$<{/]\S+", value):
        return False
    if re.fullmatch(r"[a-z]+|\d+", value):
        return strength > Strength.WEAK and len(value) >= _SHORTEST_WORD
    is_setting = re.fullmatch(r"[a-z]+(?:[_.:-][a-z]+){1,2}|[\d.]+\w{0,2}", value)
    return strength > Strength.WEAK or (len(value) >= _SHORTEST_WORD and not is_setting)


def spellings_of(value: str) -> frozenset[str]:
    """The value as it is, and as a URL, JSON, Python's `repr` or base64 would hold it."""
    raw = value.encode(errors="replace")
    found = {value, quote(raw, safe=""), quote_plus(raw), json.dumps(value)[1:-1]}
    found |= {json.dumps(value, ensure_ascii=False)[1:-1], repr(value)[1:-1]}
    if len(raw) >= _SHORTEST_IN_BASE64:
        # It may begin at any of three places in a group of bytes. Only whole groups are its own.
        groups = (raw[skipped:][: (len(raw) - skipped) // 3 * 3] for skipped in range(3))
        found |= {b2a_base64(each, newline=False).decode() for each in groups}
    return frozenset(each for each in found if each not in MARKER)


def known_values(text: str, also: Iterable[str]) -> Iterator[Span]:
    given = [spellings_of(value) for value in map(str.strip, also) if value]
    for spellings in (*known_secrets().values(), *given):
        for spelling in spellings:
            if spelling in text:
                yield from _occurrences(text, spelling)


def _occurrences(text: str, value: str) -> Iterator[Span]:
    """A short value is hidden only where it stands alone."""
    start = text.find(value)
    while start >= 0:
        end = start + len(value)
        in_a_word = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
        if len(value) >= SHORTEST_VALUE or not in_a_word:
            yield start, end
        start = text.find(value, end)
