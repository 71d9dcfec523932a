"""Takes a copy's files from one commit to another, and removes whatever else was left there."""

import asyncio
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...files import remove_tree
from ..changes import ABSENT, Change
from ..checkouts import Checkout
from ..git import as_records
from ..paths import folders_above, folders_holding, lies_in
from ..repository import set_entries
from .layout import is_real


async def reset_files(
    checkout: Checkout, changes: Sequence[Change], folders: Iterable[str], clones: Collection[str]
) -> None:
    """`read-tree --reset -u` would do, but it looks at every file from a single thread.

    `changes` lead from the commit in the index to the new one. `folders` are those of both.
    """
    root, git = checkout.root, checkout.git
    await asyncio.to_thread(_remove_repositories, root, folders)
    edited, leftovers = await asyncio.gather(
        git.records("diff-files", "-z", "--name-only"), find_leftovers(checkout, clones)
    )
    gone = [change.path for change in changes if change.new.mode == ABSENT]
    if leftovers or gone:
        await asyncio.to_thread(_remove, root, [*leftovers, *gone])
    _remove_emptied(root, gone)
    if changes:
        in_order = sorted(changes, key=lambda change: change.new.mode != ABSENT)
        await set_entries(git, ((change.path, change.new) for change in in_order))
    if stale := {*edited, *(change.path for change in changes)}.difference(gone):
        await git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=as_records(stale))


async def find_leftovers(checkout: Checkout, clones: Collection[str]) -> list[str]:
    """Untracked paths that lie in none of the `clones`."""
    untracked = await checkout.git.records("ls-files", "-z", "--others", "--directory")
    holders = folders_holding(clones) | set(folders_above(checkout.prefix))

    def leftovers(path: str) -> Iterator[str]:
        if f"{path}/" in holders and is_real(checkout.root / path):
            for entry in (checkout.root / path).iterdir():
                yield from leftovers(f"{path}/{entry.name}")
        elif not lies_in(path, clones):
            yield path

    return [each for path in untracked for each in leftovers(path.rstrip("/"))]


def _remove_repositories(root: Path, folders: Iterable[str]) -> None:
    """Git lists nothing called `.git`, so one in a subfolder could carry files to a check."""
    for folder in folders:
        if os.path.lexists(f"{root}/{folder}.git") and is_real(root / folder):
            remove_tree(root / folder / ".git")


def _remove(root: Path, paths: Iterable[str]) -> None:
    for path in paths:
        if is_real((root / path).parent):
            remove_tree(root / path)


def _remove_emptied(root: Path, gone: Iterable[str]) -> None:
    folders = folders_holding(gone) - {""}
    for folder in (root / each for each in sorted(folders, reverse=True)):
        with suppress(OSError):
            if is_real(folder):
                folder.rmdir()
