"""Merges changes with the user's folder as it is on disk. Nothing here writes to it."""

import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import Refused
from ..text import listed, one_line
from .changes import ABSENT, Change
from .merging import describe_conflicts, merge
from .repository import Repository
from .staging import misspelt, stage

_NAMED_CONFLICTS = 20


class Edit(NamedTuple):
    """What differs between two trees or commits."""

    before: str
    after: str

    def reversed(self) -> "Edit":
        return Edit(self.after, self.before)


class ApplyConflict(Refused):
    def __init__(self, places: Mapping[str, str]) -> None:
        named = (f"{one_line(path)} ({one_line(where, 200)})" for path, where in places.items())
        conflicts = listed(named, _NAMED_CONFLICTS)
        super().__init__(f"Nothing was changed: your own changes conflict in {conflicts}.")


async def merge_with_disk(
    repository: Repository, root: Path, edits: Sequence[Edit], snapshot: str
) -> Edit:
    """From the folder as it is, to the folder with the edits made in turn. Raises ApplyConflict.

    What the edits touch is read anew, ignored or not. The rest is as `snapshot` has it.
    """
    touched = {change.path for edit in edits for change in await repository.changes(*edit)}
    with repository.scratch_file() as index:
        git = repository.on_folder(root, index)
        await git("read-tree", snapshot)
        tree = on_disk = await stage(git, touched, gone=misspelt(root, touched))
    for base, theirs in edits:
        merged = await merge(repository, base=base, ours=tree, theirs=theirs)
        if merged.tree is None:
            sides = {"base": base, "ours": tree, "theirs": theirs}
            raise ApplyConflict(await describe_conflicts(repository, merged.conflicts, **sides))
        tree = merged.tree
    changes = await repository.changes(on_disk, tree)
    removed = {change.path for change in changes if change.new.mode == ABSENT}
    written = (change for change in changes if change.path not in removed)
    if obstructed := [each.path for each in written if _is_obstructed(root, each, removed)]:
        raise ApplyConflict(dict.fromkeys(obstructed, "something else is in its way"))
    return Edit(on_disk, tree)


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_obstructed(root: Path, change: Change, removed: Collection[str]) -> bool:
    """Whether something of the user's stands where the file, or a folder above it, has to go."""
    for parent in reversed(Path(change.path).parents[:-1]):
        if (root / parent).is_symlink() or (root / parent).is_file():
            return str(parent) not in removed
    target = root / change.path
    if change.old.mode != ABSENT or not os.path.lexists(target):
        return False
    if not is_folder(target):
        # On a disk that ignores case, it may be the file that is being renamed.
        return not any(path.casefold() == change.path.casefold() for path in removed)
    inside = (str(path.relative_to(root)) for path in target.rglob("*") if not is_folder(path))
    return any(path not in removed for path in inside)
