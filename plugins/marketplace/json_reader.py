"""Reads JSON objects member by member, so that only one value is in memory at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

_NOT_SPACE = re.compile(r"[^ \t\r\n]")


class JsonReader:
    """Raises ValueError for what is no JSON, and for a value of more than `longest` characters."""

    def __init__(self, file: TextIO, longest: int) -> None:
        self._file = file
        self._longest = longest
        self._text = ""
        self._position = 0

    def members(self) -> Iterator[str]:
        """The keys of the next object. After each, the caller reads its `value` or `members`."""
        self._take("{")
        if self._peek() == "}":
            self._take("}")
            return
        while self._peek() == '"':
            key = self.value()
            self._take(":")
            yield key
            if self._take(",", "}") == "}":
                return
        raise ValueError("a key is expected")

    def value(self) -> Any:
        self._peek()
        if len(self._text) - self._position <= self._longest:
            self._read_more()
        start = self._position
        value, self._position = json.JSONDecoder().raw_decode(self._text, start)
        if self._position - start > self._longest:
            raise ValueError("a value is too long")
        return value

    def end(self) -> None:
        self._take("")

    def _take(self, *expected: str) -> str:
        if (found := self._peek()) not in expected:
            raise ValueError(f"`{found}` is out of place")
        self._position += len(found)
        return found

    def _peek(self) -> str:
        """Moves on to the next character that is no space. Empty at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._read_more():
                return ""
        self._position = found.start()
        return found[0]

    def _read_more(self) -> bool:
        # With some to spare, so that the text is not copied for each value.
        wanted = self._longest * 5 // 4 + 1 - (len(self._text) - self._position)
        if more := self._file.read(wanted):
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)
