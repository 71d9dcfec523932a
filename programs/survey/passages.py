"""A file cut into passages that can be read alone: a function, a class's head, some paragraphs."""

import functools
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .definitions import definitions_in

MOST_LINES_OF_A_DEFINITION = 150
MOST_OTHER_LINES = 40
MOST_CHARACTERS_A_LINE = 500
# Comments and decorators belong to the definition below them.
_LEAD_INS = ("@", "#", "//", "/*", "*")
# A docstring or a comment block: its first line of words, at least three more lines, and its end.
_LONG_COMMENT = re.compile(
    r'''(?:\A|(?<=:\n))(?P<doc>[ \t]*r?"""\s*+(?:(?!""").)+\n)(?:(?:(?!""").)*\n){3,}?.*?"""'''
    r"|(?P<block>^[ \t]*/\*[*\s]*+(?:(?!\*/).)+\n)(?:(?:(?!\*/).)*\n){3,}?.*?\*/",
    re.MULTILINE,
)


class Passage(NamedTuple):
    path: str
    first: int
    last: int
    """Lines, counted from 1."""
    name: str
    """Of the definition that it is a part of, if any."""
    text: str

    @property
    def size(self) -> int:
        """In bytes, with its heading."""
        return len(self.text.encode()) + 20

    def abridged(self) -> "Passage":
        """With long comments cut to their first line, which leaves room for more code."""
        return self._replace(text=_abridged(self.text))


@functools.lru_cache(maxsize=20_000)
def _abridged(text: str) -> str:
    return _LONG_COMMENT.sub(_first_line_of, text)


def _first_line_of(comment: re.Match[str]) -> str:
    return (
        comment["doc"].rstrip() + ' [cut]"""'
        if comment["doc"]
        else comment["block"].rstrip() + " [cut] */"
    )


def passages_of(path: str, text: str) -> list[Passage]:
    """Together they hold every line, in order."""
    lines = text.removesuffix("\n").split("\n")
    passages: list[Passage] = []
    first = 0
    for name, run in itertools.groupby(_owners(path, text, lines)):
        end = first + len(list(run))
        most = MOST_LINES_OF_A_DEFINITION if name else MOST_OTHER_LINES
        for start, stop in _pieces(lines, first, end, most):
            kept = "".join(f"{_shortened(line)}\n" for line in lines[start:stop])
            passages.append(Passage(path, start + 1, stop, name, kept))
        first = end
    return passages


def excerpts_of(passages: Iterable[Passage]) -> dict[str, str]:
    """By file, in the order in which the files first occur. A line number follows each gap."""
    by_file: dict[str, list[Passage]] = {}
    for passage in passages:
        by_file.setdefault(passage.path, []).append(passage)
    return {path: "".join(_joined(sorted(own))) for path, own in by_file.items()}


def _joined(passages: list[Passage]) -> Iterator[str]:
    last = 0
    for passage in passages:
        if passage.first != last + 1:
            yield f"[line {passage.first}{passage.name and ', ' + passage.name}]\n"
        yield passage.text
        last = passage.last


def _owners(path: str, text: str, lines: list[str]) -> list[str]:
    """For each line, the innermost definition that it belongs to."""
    owners = [""] * len(lines)
    for name, first, last in definitions_in(path, text):
        highest = max(first - MOST_OTHER_LINES, 0)
        while highest < first <= len(lines) and lines[first - 1].lstrip().startswith(_LEAD_INS):
            first -= 1
        for number in range(first, min(last + 1, len(lines))):
            owners[number] = name
    for number in range(1, len(lines)):
        if not lines[number].strip(" \t});") or lines[number].strip() == "end":
            owners[number] = owners[number - 1]
    return owners


def _pieces(lines: list[str], first: int, end: int, most: int) -> Iterator[tuple[int, int]]:
    """Cuts after a blank line where there is one."""
    while end - first > most:
        blanks = (n for n in range(first + most, first + most // 2, -1) if not lines[n - 1].strip())
        stop = next(blanks, first + most)
        yield first, stop
        first = stop
    yield first, end


def _shortened(line: str) -> str:
    return line if len(line) <= MOST_CHARACTERS_A_LINE else line[:MOST_CHARACTERS_A_LINE] + " [cut]"
