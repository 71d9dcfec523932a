"""Three-way merges, with no work tree.

`git merge-tree --write-tree` would do this, but it is newer than Ubuntu 22.04's git.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from .changes import ABSENT, SYMLINK, Change, Entry
from .repository import Repository, set_entries
from .transaction.lines import merge_lines

_HUNK = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Merge(NamedTuple):
    tree: str | None
    conflicts: tuple[str, ...] = ()


class _Hunk(NamedTuple):
    old: range
    """The lines replaced, counted from 0. Empty for an insertion."""
    new: range


async def merge(repository: Repository, *, base: str, ours: str, theirs: str) -> Merge:
    our_side = {change.path: change.new for change in await repository.changes(base, ours)}
    if not our_side:
        return Merge(await repository.tree_id(theirs))
    merged: dict[str, Entry] = {}
    clashing: list[Change] = []
    for change in await repository.changes(base, theirs):
        path, old, new = change
        if our_side.get(path, new) == new:
            merged[path] = new
        elif entry := await _merge_file(repository, our_side[path], old, new):
            merged[path] = entry
        else:
            clashing.append(change)
    if clashing:
        merged |= await _follow_renames(repository, clashing, our_side, merged, base, ours, theirs)
    conflicts = [change.path for change in clashing if change.path not in merged]
    present = {path for path, entry in (our_side | merged).items() if entry.mode != ABSENT}
    conflicts += sorted(_both_file_and_folder(present))
    if conflicts:
        return Merge(None, tuple(conflicts))
    return Merge(await with_entries(repository, ours, merged.items()))


async def with_entries(
    repository: Repository, tree: str, entries: Iterable[tuple[str, Entry]]
) -> str:
    with repository.scratch_file() as index:
        git = repository.git.using(GIT_INDEX_FILE=index)
        await git("read-tree", tree)
        await set_entries(git, entries)
        # A partial clone lacks the files that its sparse checkout hides.
        return await git.line("write-tree", "--missing-ok")


async def renames(repository: Repository, old: str, new: str) -> dict[str, str]:
    """The new path, by the old."""
    if all(change.new.mode != ABSENT for change in await repository.changes(old, new)):
        return {}
    options = ("-r", "-z", "-M", "--name-status", "--diff-filter=R")
    records = await repository.git.records("diff-tree", *options, old, new)
    return dict(zip(records[1::3], records[2::3], strict=True))


async def describe_conflicts(
    repository: Repository, paths: Collection[str], *, base: str, ours: str, theirs: str
) -> dict[str, str]:
    """For each path, where our side clashes: `lines 3-5, 9`, or what became of the file."""
    our_side = {change.path: change for change in await repository.changes(base, ours)}
    their_side = {change.path: change for change in await repository.changes(base, theirs)}
    return {
        path: await _describe(repository, our_side.get(path), their_side.get(path))
        for path in paths
    }


def _both_file_and_folder(files: Collection[str]) -> Iterable[str]:
    return {str(folder) for path in files for folder in PurePosixPath(path).parents} & set(files)


async def _merge_file(
    repository: Repository, ours: Entry, base: Entry, theirs: Entry
) -> Entry | None:
    """Merge line by line what both changed. Added twice, or changed and deleted, is a conflict."""
    if any(side.mode in (ABSENT, SYMLINK) for side in (ours, base, theirs)):
        return None
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if base.blob in (ours.blob, theirs.blob) or ours.blob == theirs.blob:
        return Entry(mode, theirs.blob if ours.blob == base.blob else ours.blob)
    content = await merge_lines(
        base=await repository.read(base.blob),
        ours=await repository.read(ours.blob),
        theirs=await repository.read(theirs.blob),
    )
    if content is None:
        return None
    return Entry(mode, await repository.git.line("hash-object", "-w", "--stdin", stdin=content))


async def _follow_renames(
    repository: Repository,
    clashing: Iterable[Change],
    our_side: Mapping[str, Entry],
    merged: Mapping[str, Entry],
    base: str,
    ours: str,
    theirs: str,
) -> dict[str, Entry]:
    """What one side changed in a file goes to the name that the other side gave it."""
    by_us, by_them = await renames(repository, base, ours), await renames(repository, base, theirs)
    followed: dict[str, Entry] = {}
    for path, old, new in clashing:
        if (target := by_us.get(path)) and target not in merged:
            entry, gone = await _merge_file(repository, our_side[target], old, new), our_side[path]
        elif (target := by_them.get(path)) and target not in our_side:
            entry, gone = await _merge_file(repository, our_side[path], old, merged[target]), new
        else:
            continue
        if entry:
            followed |= {target: entry, path: gone}
    return followed


async def _describe(repository: Repository, ours: Change | None, theirs: Change | None) -> str:
    if ours is None or theirs is None:
        return "both a file and a folder"
    if ours.new.mode == ABSENT:
        return "deleted or moved"
    if ours.old.mode == ABSENT:
        hunks = await _hunks(repository, theirs.new, ours.new)
    else:
        hunks = await _hunks(repository, ours.old, ours.new)
        if theirs.new.mode != ABSENT:
            others = await _hunks(repository, theirs.old, theirs.new)
            hunks = [each for each in hunks if any(_touch(each, o) for o in others)] or hunks
    spans = [_span(each.new) for each in hunks]
    if not spans:
        return "the whole file"
    return f"{'line' if len(spans) == 1 and spans[0].isdigit() else 'lines'} {', '.join(spans)}"


async def _hunks(repository: Repository, old: Entry, new: Entry) -> list[_Hunk]:
    def lines(start: bytes, count: bytes) -> range:
        length = int(count or 1)
        first = int(start) - bool(length)
        return range(first, first + length)

    diff = await repository.git("diff", "-U0", "--no-ext-diff", "--no-textconv", old.blob, new.blob)
    return [_Hunk(lines(*found[:2]), lines(*found[2:])) for found in _HUNK.findall(diff)]


def _touch(one: _Hunk, other: _Hunk) -> bool:
    return one.old.start <= other.old.stop and other.old.start <= one.old.stop


def _span(lines: range) -> str:
    return f"{lines.start + 1}-{lines.stop}" if len(lines) > 1 else str(lines.start + 1)
