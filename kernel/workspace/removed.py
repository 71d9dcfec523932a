"""What the work took out of the project's files, and put into no other of them."""

import re
from collections.abc import Collection, Iterable, Set
from dataclasses import dataclass
from pathlib import PurePosixPath

from .blobs import read_blobs
from .changes import ABSENT
from .merging import renames
from .repository import Repository

LARGEST_READ_BYTES = 1024**2
# Anything shorter is likely to be the same by chance.
_SHORTEST = 4
_VALUE = re.compile(rb"""(?m)"([^"\n]*)"|'([^'\n]*)'|^[\w. -]+[=:] ?([^"'\s()]+)\r?$""")


@dataclass(frozen=True)
class Removed:
    files: Collection[bytes] = ()
    """The contents of those that it removed, or their starts."""
    names: Collection[str] = ()
    """Of the same files, without their folders."""
    lines: Set[bytes] = frozenset()
    values: Collection[bytes] = ()
    """Such as a key that stood in a string."""

    def __bool__(self) -> bool:
        return bool(self.files or self.lines or self.values)


async def removed_by(repository: Repository, base: str, tree: str) -> Removed:
    changes = await repository.changes(base, tree)
    old = await read_blobs(repository.git, (c.old.blob for c in changes if c.old.mode != ABSENT))
    if not old:
        return Removed()
    new = await read_blobs(repository.git, (c.new.blob for c in changes if c.new.mode != ABSENT))
    renamed = await renames(repository, base, tree)
    gone = (c for c in changes if c.new.mode == ABSENT and c.path not in renamed)
    removed = {c.path: old[c.old.blob] for c in gone if c.old.blob not in new and old[c.old.blob]}
    return Removed(
        files={content[:LARGEST_READ_BYTES] for content in removed.values()},
        names={PurePosixPath(path).name for path in removed},
        lines=lines_of(old.values()) - lines_of(new.values()),
        values=_values(old.values()) - _values(new.values()),
    )


def lines_of(contents: Iterable[bytes]) -> set[bytes]:
    lines = (line.strip() for text in _texts(contents) for line in text.splitlines())
    return {line for line in lines if len(line) >= _SHORTEST}


def _values(contents: Iterable[bytes]) -> set[bytes]:
    values = (b"".join(found) for text in _texts(contents) for found in _VALUE.findall(text))
    return {value for value in values if len(value) >= _SHORTEST}


def _texts(contents: Iterable[bytes]) -> Iterable[bytes]:
    return (each[:LARGEST_READ_BYTES] for each in contents if b"\0" not in each)
