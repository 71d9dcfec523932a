"""The files of a tree, how two trees differ, and what follows from differences that are known."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

ABSENT = "000000"
EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"

_REMEMBERED_CHANGES = 32
_REMEMBERED_LISTINGS = 8
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class Entry(NamedTuple):
    mode: str
    blob: str


class Change(NamedTuple):
    path: str
    old: Entry
    new: Entry


def reversed_changes(changes: Iterable[Change]) -> list[Change]:
    return [Change(path, new, old) for path, old, new in changes]


def combined_changes(first: Iterable[Change], second: Iterable[Change]) -> list[Change]:
    """What differs once both are made in turn, in git's order."""
    by_path = {change.path: change for change in first}
    for change in second:
        by_path[change.path] = by_path.get(change.path, change)._replace(new=change.new)
    changes = (change for change in by_path.values() if change.old != change.new)
    return sorted(changes, key=lambda change: os.fsencode(change.path))


def files_after(before: Mapping[str, Entry], changes: Sequence[Change]) -> dict[str, Entry]:
    files = dict(before)
    for path, _, new in changes:
        if new.mode == ABSENT:
            del files[path]
        else:
            files[path] = new
    if any(change.old.mode == ABSENT for change in changes):
        return {path: files[path] for path in sorted(files)}
    return files


class KnownTrees:
    """What git has said of one repository's trees and commits, by id. A run asks it many times."""

    def __init__(self) -> None:
        self.tree_ids: dict[str, str] = {}
        """By commit. A tree is its own."""
        self.listings: dict[str, dict[str, Entry]] = {}
        """The most recent comes last."""
        self._changes: dict[tuple[str, str], list[Change]] = {}

    def add_listing(self, tree: str, files: dict[str, Entry]) -> None:
        _remember(self.listings, tree, files, _REMEMBERED_LISTINGS)

    def add_changes(self, old: str, new: str, changes: list[Change]) -> None:
        _remember(self._changes, (old, new), changes, _REMEMBERED_CHANGES)

    def changes(self, old: str, new: str) -> list[Change] | None:
        """Also from how both differ from a third tree, which is usually the snapshot."""
        if self._has_changes(old, new):
            return self._recall(old, new)
        for third in (tree for pair in self._changes for tree in pair):
            if self._has_changes(old, third) and self._has_changes(third, new):
                return combined_changes(self._recall(old, third), self._recall(third, new))
        return None

    def _has_changes(self, old: str, new: str) -> bool:
        return old == new or (old, new) in self._changes or (new, old) in self._changes

    def _recall(self, old: str, new: str) -> list[Change]:
        return self._changes.get((old, new)) or reversed_changes(self._changes.get((new, old), ()))


def _remember(recent: dict[_Key, _Value], key: _Key, value: _Value, limit: int) -> None:
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > limit:
        del recent[next(iter(recent))]
