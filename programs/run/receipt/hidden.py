"""Takes secrets out of what a receipt runs, and puts them back where it is verified.

A secret in a Seed, a check or the setup becomes `[redacted:DIGEST]`. The digest is of the whole
text that held it, so a verifier who has that text, or the secret, finds exactly what was run.
It is a slow one, for it also lets a reader test guesses at a password.
"""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, cast

from ....kernel.redaction import known_secrets, redact_text

_MARK = r"\[redacted:([0-9a-f]{16})\]"


def hidden(data: Any, run_id: str) -> Any:
    def hide(text: str) -> str:
        if redact_text(text) == text:
            return text
        return redact_text(text, marker=f"[redacted:{_digest(text, run_id)}]")

    return with_texts(data, hide)


def restored(data: Any, run_id: str, sources: Iterable[Any]) -> Any:
    """`sources` is JSON data in which the original texts may stand. What is not found stays."""
    originals = set(_texts(list(sources)))

    def restore(text: str) -> str:
        if not (mark := re.search(_MARK, text)):
            return text
        first, *_, last = text.split(mark[0])
        alike = [each for each in originals if each.startswith(first) and each.endswith(last)]
        alike.sort(key=lambda each: redact_text(each, marker=mark[0]) != text)
        filled = [text.replace(mark[0], value) for value in known_secrets()]
        return next((each for each in alike + filled if _digest(each, run_id) == mark[1]), text)

    return with_texts(data, restore)


def is_incomplete(data: Any) -> bool:
    return any(re.search(_MARK, text) for text in _texts(data))


def with_texts(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, dict):
        return {key: with_texts(each, change) for key, each in cast(dict[str, Any], data).items()}
    if isinstance(data, list):
        return [with_texts(each, change) for each in cast(list[Any], data)]
    return change(data) if isinstance(data, str) else data


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, dict):
        yield from _texts(list(cast(dict[str, Any], data).values()))
    elif isinstance(data, list):
        for each in cast(list[Any], data):
            yield from _texts(each)


@cache
def _digest(text: str, run_id: str) -> str:
    content, salt = (each.encode(errors="replace") for each in (text, run_id))
    return hashlib.scrypt(content, salt=salt, n=2**14, r=8, p=1, dklen=8).hex()
