"""Applies all the rules to a text, or to each text in JSON data."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, cast

from .colours import COLOUR_KEYWORDS, without_colours
from .findings import MARKER, Certainty, Span, hide, lowered
from .known import known_secrets, known_values
from .named import named_values
from .names import NAME_KEYWORDS
from .shapes import SHAPE_KEYWORDS, shaped_secrets
from .values import certainty_of

_KEYWORDS = (*NAME_KEYWORDS, *SHAPE_KEYWORDS, *COLOUR_KEYWORDS)
_LONGEST_CACHED = 200
# In a result, these may be handed back to be run, so their examples have to stay as they are.
_HANDED_BACK = ("seed", "seed_content", "seed_yaml", "mcp_args")


class Verbatim(str):
    """Text that passes every exit unchanged. Whoever makes one has dealt with its secrets."""


def redact_text(
    text: str,
    secret_values: Iterable[str] = (),
    least: Certainty = Certainty.LIKELY,
    marker: str = MARKER,
) -> str:
    """`secret_values` are hidden wherever they stand, beside those that are known already."""
    if isinstance(text, Verbatim):
        return text
    return hide(text, find_secrets(text, secret_values, least), marker)


def redact_prompt(prompt: str) -> str:
    """The user's own words may give an example password, which the work then has to use.

    All other text in a prompt has been through `redact_text`, when it was quoted.
    """
    return redact_text(prompt, least=Certainty.CERTAIN)


def redact_data(data: Any, least: Certainty = Certainty.LIKELY, name: str = "") -> Any:
    """A copy of JSON data. `name` is the key that it stands under."""
    if isinstance(data, str):
        return _redacted_string(data, least, name)
    if isinstance(data, dict):
        return {
            _redacted_key(key): redact_data(
                value, Certainty.CERTAIN if key in _HANDED_BACK else least, str(key)
            )
            for key, value in cast(dict[object, Any], data).items()
        }
    if isinstance(data, list | tuple):
        return [redact_data(each, least) for each in cast(Iterable[Any], data)]
    return data


def may_hold_secret(text: str) -> bool:
    """A quick look, also at JSON as text. False means that no rule would find anything."""
    if any(map(text.lower().__contains__, _KEYWORDS)):
        return True
    return any(any(map(text.__contains__, each)) for each in known_secrets().values())


def find_secrets(text: str, secret_values: Iterable[str], least: Certainty) -> Iterator[Span]:
    values = list(secret_values)
    yield from _find(text, values, least)
    if any(keyword in text for keyword in COLOUR_KEYWORDS):
        yield from without_colours(text, lambda plain: _find(plain, values, least))


def _find(text: str, secret_values: Iterable[str], least: Certainty) -> Iterator[Span]:
    yield from known_values(text, secret_values)
    yield from find_by_shape(text, least)


def find_by_shape(text: str, least: Certainty) -> Iterator[Span]:
    """Known values are not looked for, so the answer lets nobody test a guess at one."""
    lower = lowered(text)
    yield from shaped_secrets(text, lower, least)
    yield from named_values(text, lower, least)


def _redacted_key(key: object) -> object:
    return _redacted_string(key, Certainty.CERTAIN, "") if isinstance(key, str) else key


def _redacted_string(text: str, least: Certainty, name: str) -> str:
    if isinstance(text, Verbatim):
        return text
    redact = _redacted_value if len(text) <= _LONGEST_CACHED else _redacted_value.__wrapped__
    return redact(text, least, name, len(known_secrets()))


@lru_cache(maxsize=4096)
def _redacted_value(text: str, least: Certainty, name: str, _known: int) -> str:
    """Records repeat their keys and words. A secret that is learnt later outdates an answer."""
    if certainty_of(name, text, "literal") >= least:
        return MARKER
    return redact_text(text, least=least) if may_hold_secret(text) else text
