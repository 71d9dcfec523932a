"""A change to a project as a plugin is shown it: without the files that it may not read."""

import os
import tempfile
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from ..errors import Refused
from ..redaction import Certainty
from ..redaction.files import is_withheld
from ..redaction.hiding import find_by_shape
from ..redaction.secret_files import has_secret_name, holds_private_key
from .blobs import read_blobs
from .changes import ABSENT, SUBMODULE, Change, Entry
from .git import GitError
from .repository import Repository

MAX_DIFF_BYTES = 200_000_000


class Visible(NamedTuple):
    """Two trees of the project's own folder, and how they differ."""

    repository: Repository
    old_tree: str
    new_tree: str
    changes: list[dict[str, object]]
    is_whole: bool
    """No file was left out of either."""

    async def diff(self, limit: int = MAX_DIFF_BYTES) -> str:
        diff = await self.repository.diff(self.old_tree, self.new_tree, context=3, limit=limit)
        if diff is None:
            raise Refused(f"The diff is larger than the {limit:,} bytes that a plugin is shown.")
        return diff


class ShownWork(NamedTuple):
    folder: Path
    """Holds what `request` names."""
    request: dict[str, object]


async def visible_part(
    repository: Repository, prefix: str, old: str, new: str, is_denied: Callable[[str], bool]
) -> Visible:
    before, after = await repository.files(old, prefix), await repository.files(new, prefix)
    secret = await _secret_paths(repository, prefix, {old: before, new: after})
    hidden = secret | set(filter(is_denied, before.keys() | after.keys()))
    old_tree, new_tree = [
        await repository.tree_of({path: each for path, each in files.items() if path not in hidden})
        for files in (before, after)
    ]
    changes = [
        each._replace(path=each.path.removeprefix(prefix))
        for each in await repository.changes(old, new)
        if each.path.startswith(prefix)
    ]
    leaking = await _with_new_secrets(repository, [c for c in changes if c.path in secret])
    described: list[dict[str, object]] = [
        {
            "path": each.path,
            "status": _status(each),
            "withheld": each.path in hidden,
            "adds_secret": each.path in leaking,
        }
        for each in changes
    ]
    return Visible(repository, old_tree, new_tree, described, not hidden)


@asynccontextmanager
async def shown_work(visible: Visible) -> AsyncGenerator[ShownWork]:
    """The files from before the work, and the diff, on disk."""
    with tempfile.TemporaryDirectory(prefix="shown-", dir=visible.repository.path) as scratch:
        folder = Path(scratch).resolve()
        await export(visible.repository, visible.old_tree, folder / "base")
        (folder / "work.diff").write_text(await visible.diff(), encoding="utf-8", newline="")
        paths = {"base": str(folder / "base"), "diff": str(folder / "work.diff")}
        yield ShownWork(folder, {**paths, "changes": visible.changes})


async def export(repository: Repository, tree: str, folder: Path) -> None:
    folder.mkdir()
    with repository.scratch_file() as index:
        await repository.on_folder(folder, index)("read-tree", "--reset", "-u", tree)


def _status(change: Change) -> str:
    if ABSENT in (change.old.mode, change.new.mode):
        return "added" if change.old.mode == ABSENT else "deleted"
    return "modified"


async def _secret_paths(
    repository: Repository, prefix: str, versions: dict[str, dict[str, Entry]]
) -> set[str]:
    """By their name or by a private key in them, in any of the versions."""
    suspects: set[tuple[str, Entry]] = set()
    for tree, files in versions.items():
        with_keys = (path.removeprefix(prefix) for path in await _naming_a_key(repository, tree))
        paths = {*filter(has_secret_name, files), *with_keys}
        suspects |= {(path, files[path]) for path in paths if path in files}
    blobs = await _contents(repository, (entry for _, entry in suspects))
    contents = ((path, blobs.get(entry.blob, b"")) for path, entry in suspects)
    return {
        path
        for path, content in contents
        if holds_private_key(content) or is_withheld(path, content.decode(errors="replace"))
    }


async def _naming_a_key(repository: Repository, tree: str) -> list[str]:
    found = await repository.git.attempt("grep", "-lzF", "-e", "PRIVATE KEY", tree)
    if found.exit_code > 1:
        raise GitError(f"git grep failed: {found.stderr.decode(errors='replace')}")
    return [each.partition(":")[2] for each in os.fsdecode(found.stdout).split("\0")[:-1]]


async def _with_new_secrets(repository: Repository, changes: list[Change]) -> set[str]:
    blobs = await _contents(repository, (e for each in changes for e in (each.old, each.new)))

    def secrets_in(entry: Entry) -> set[str]:
        text = blobs.get(entry.blob, b"").decode(errors="replace")
        return {text[start:end] for start, end in find_by_shape(text, Certainty.CERTAIN)}

    return {each.path for each in changes if secrets_in(each.new) - secrets_in(each.old)}


async def _contents(repository: Repository, entries: Iterable[Entry]) -> dict[str, bytes]:
    ids = [each.blob for each in entries if each.mode not in (ABSENT, SUBMODULE)]
    return await read_blobs(repository.git, ids) if ids else {}
