"""Finds what an agent wrote in a copy at places from which nothing is delivered.

If it moved something there, taking the rest of its work would delete that at its source.
"""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..text import listed, one_line
from .applying import Edit
from .checkouts import Checkout
from .ignored_work import (
    holds_what_was_removed,
    read_written,
    start_of,
    suffixes_by_stem,
    written_since,
)
from .removed import Removed, lines_of, removed_by
from .staging import INSTALLED, UNTRACKED


class Undelivered(NamedTuple):
    """Its paths lead from the project's folder."""

    outside: list[str]
    """Files of the repository that were changed outside the project."""
    moved_into: list[str]
    """Files that have gained what the work took out of the project's."""

    @property
    def fault(self) -> str:
        return (
            f"it moved a part of the project to {listed(map(one_line, self.moved_into))}, where "
            "it would be lost. Nothing is delivered that is outside the project, protected, or "
            "among installed packages"
        )


async def find_undelivered(
    checkout: Checkout, original: Path, work: Edit, put_back: Iterable[str], since: int
) -> Undelivered:
    """`original` is the user's folder, and `since` is when the agent began, in nanoseconds."""

    def written(paths: Iterable[str]) -> set[str]:
        return set(written_since(checkout.root, paths, since))

    def written_outside(paths: Iterable[str]) -> set[str]:
        return written(path for path in paths if not path.startswith(checkout.prefix))

    listing = ("ls-files", "-z", "--modified")
    changed = await checkout.git.records(*listing, *UNTRACKED) if checkout.prefix else []
    outside, moved_into = written_outside(changed), list[str]()
    if removed := await removed_by(checkout.repository, *work):
        others = await checkout.git.records("ls-files", "-z", "--others", "--directory")
        dropped = outside | written_outside(others) | written(checkout.prefix + p for p in put_back)
        moved_into = await _having_gained(checkout, original, dropped, work.after, removed)
        moved_into += _moved_among_packages(checkout.root, others, removed, since)

    def from_project(paths: Iterable[str]) -> list[str]:
        return sorted(os.path.relpath(checkout.root / path, checkout.folder) for path in paths)

    return Undelivered(from_project(outside), from_project(moved_into))


async def mark_moved_with_folders(checkout: Checkout, original: Path, since: int) -> None:
    """Touch the files in folders that were moved, since a move leaves their times unchanged."""
    deleted = await checkout.git.records("diff-files", "-z", "--name-only", "--diff-filter=D")
    if not (names := {path.rpartition("/")[2] for path in deleted}):
        return
    others = await checkout.git.records("ls-files", "-z", "--others", "--directory")
    waiting = [(checkout.root / path, False) for path in others]
    while waiting:
        folder, is_moved = waiting.pop()
        if folder.is_symlink() or not folder.is_dir() or not os.access(folder, os.R_OK | os.X_OK):
            continue
        is_moved = is_moved or folder.stat().st_ctime_ns >= since
        for each in folder.iterdir():
            if each.is_dir() and not each.is_symlink():
                waiting.append((each, is_moved))
            elif is_moved and each.name in names:
                _mark_unless_lent(each, original / each.relative_to(checkout.root))


def _mark_unless_lent(file: Path, own: Path) -> None:
    status = file.lstat()
    if status.st_nlink == 1 and not os.path.lexists(own):
        os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)


async def _having_gained(
    checkout: Checkout, original: Path, paths: Collection[str], commit: str, removed: Removed
) -> list[str]:
    files = await checkout.repository.files(commit) if paths else {}
    sources, found = suffixes_by_stem(files), list[str]()
    for path in paths:
        file = read_written(checkout.root, original, path, sources)
        if path in files and file.content not in removed.files:
            before = await checkout.repository.read(files[path].blob)
            file = replace(file, content=b"\n".join(lines_of([file.content]) - lines_of([before])))
        if holds_what_was_removed(file, removed):
            found.append(path)
    return found


def _moved_among_packages(
    root: Path, untracked: Iterable[str], removed: Removed, since: int
) -> Iterator[str]:
    """An installer may bring the same file, but writes it anew or links it from its cache."""
    folders = (root / path for path in untracked if removed.names and Path(path).name in INSTALLED)
    for folder in (each for each in folders if not each.is_symlink()):
        for parent, _, names in os.walk(folder):
            for file in (Path(parent, name) for name in names if name in removed.names):
                status = file.lstat()
                is_moved = status.st_mtime_ns < since <= status.st_ctime_ns
                if is_moved and status.st_nlink == 1 and start_of(file) in removed.files:
                    yield str(file.relative_to(root))
