"""Masks the secrets in a receipt's commands, and restores them where the receipt is verified.

A secret in a Seed, a check or the setup becomes `[redacted:DIGEST]`. The digest is of the whole
text that held the secret. A verifier who has that text, or the secret, can therefore tell exactly
what was run. A reader could also use the digest to test guesses, so it is slow to compute.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TypeVar, cast

from pydantic import JsonValue

from ....kernel.redaction import known_secrets, redact_text

_MASK = r"\[redacted:([0-9a-f]{16})\]"

Json = TypeVar("Json", bound=JsonValue)


def mask_secrets(data: Json, run_id: str) -> Json:
    def mask(text: str) -> str:
        if redact_text(text) == text:
            return text
        return redact_text(text, marker=f"[redacted:{_digest(text, run_id)}]")

    return map_strings(data, mask)


def restore_secrets(data: Json, run_id: str, sources: Iterable[JsonValue]) -> Json:
    """Looks for the original texts in `sources` and the known secrets. Other masks stay."""
    originals = set(_strings_in(list(sources)))

    def restore(text: str) -> str:
        if not (mask := re.search(_MASK, text)):
            return text
        first, *_, last = text.split(mask[0])
        alike = [each for each in originals if each.startswith(first) and each.endswith(last)]
        # The digest is slow, so the likeliest text is tried first.
        alike.sort(key=lambda each: redact_text(each, marker=mask[0]) != text)
        filled = [text.replace(mask[0], value) for value in known_secrets()]
        return next((each for each in alike + filled if _digest(each, run_id) == mask[1]), text)

    return map_strings(data, restore)


def has_masked_secret(data: JsonValue) -> bool:
    return any(re.search(_MASK, text) for text in _strings_in(data))


def map_strings(data: Json, change: Callable[[str], str]) -> Json:
    def mapped(value: JsonValue) -> JsonValue:
        if isinstance(value, dict):
            return {key: mapped(each) for key, each in value.items()}
        if isinstance(value, list):
            return [mapped(each) for each in value]
        return change(value) if isinstance(value, str) else value

    return cast(Json, mapped(data))


def _strings_in(data: JsonValue) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict):
        yield from _strings_in(list(data.values()))
    elif isinstance(data, list):
        for each in data:
            yield from _strings_in(each)


@cache
def _digest(text: str, run_id: str) -> str:
    content, salt = (each.encode(errors="replace") for each in (text, run_id))
    return hashlib.scrypt(content, salt=salt, n=2**14, r=8, p=1, dklen=8).hex()
