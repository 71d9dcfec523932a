"""Reads what follows a command in a chat: prose, perhaps with options before or after it."""

import re
from collections.abc import Collection
from typing import NamedTuple

# Quotes count only around a whole word or an option's value, so an apostrophe stays one.
_WORD = re.compile(
    r"""(?P<option>--[\w-]+=)?(?:"(?P<double>(?:\\"|[^"])*)"|'(?P<single>[^']*)')(?=\s|$)"""
    r"""|(?:\\ |\S)+"""
)
_WINDOWS_PATH = re.compile(r"[A-Za-z]:\\|\\\\")
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?", re.ASCII)

Value = str | bool | int | float


class Word(NamedTuple):
    text: str
    quoted: bool = False


class Remainder(NamedTuple):
    whole: str
    without_options: str
    options: dict[str, Value]


def read_remainder(text: str, switches: Collection[str], valued: Collection[str]) -> Remainder:
    """Reads only the options in `switches` and `valued` (spelt with `_`). Others stay text."""
    if "\n" in text.strip():
        return Remainder(text, text, {})
    text = text.strip()
    if _WINDOWS_PATH.match(text) and " --" not in text:
        return Remainder(text, text, {})
    words = [_word(found) for found in _WORD.finditer(text)]
    items = _pieces(words, switches, valued)
    prose = [index for index, (_, option) in enumerate(items) if option is None]
    # An option in the middle of unquoted prose is part of it: "make --resume work again".
    unquoted = [index for index in prose if not items[index][0][0].quoted]
    in_prose = range(unquoted[0], prose[-1]) if unquoted else range(0)
    kept: list[Word] = []
    options: dict[str, Value] = {}
    for index, (own, option) in enumerate(items):
        if option is None or index in in_prose:
            kept += own
        else:
            options[option[0]] = option[1]
    return Remainder(_joined(words), _joined(kept), options)


def _word(found: re.Match[str]) -> Word:
    if found["double"] is None and found["single"] is None:
        return Word(found[0].replace("\\ ", " "))
    inner = found["single"] if found["double"] is None else found["double"].replace('\\"', '"')
    return Word((found["option"] or "") + inner, quoted=not found["option"])


def _pieces(
    words: list[Word], switches: Collection[str], valued: Collection[str]
) -> list[tuple[list[Word], tuple[str, Value] | None]]:
    """Groups the words into pieces. Each comes with the option that it spells, or None."""
    items: list[tuple[list[Word], tuple[str, Value] | None]] = []
    waiting = words[::-1]
    while waiting:
        word = waiting.pop()
        flag, joined, value = word.text.partition("=")
        name = flag[2:].replace("-", "_") if _is_flag(word) else None
        if name is None or (name not in switches and name not in valued):
            items.append(([word], None))
        elif joined:
            items.append(([word], (name, _typed(value))))
        elif name in switches:
            items.append(([word], (name, True)))
        elif waiting and not _is_flag(waiting[-1]):
            given = waiting.pop()
            items.append(
                ([word, given], (name, given.text if given.quoted else _typed(given.text)))
            )
        else:
            items.append(([word], None))
    return items


def _is_flag(word: Word) -> bool:
    return word.text.startswith("--") and not word.quoted


def _typed(text: str) -> Value:
    """An id such as 007 or 12e4 stays text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    if _NUMBER.fullmatch(text):
        return float(text) if "." in text else int(text)
    return text


def _joined(words: list[Word]) -> str:
    return " ".join(word.text for word in words)
