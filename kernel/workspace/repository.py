"""A run's own repository: commits, and what differs between them."""

import os
import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from .git import Git, as_records

ABSENT = "000000"
EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"

# Files are stored and restored byte for byte, whatever the project's .gitattributes asks.
RAW_BYTES = "* -text -filter -ident -working-tree-encoding !diff\n"

# Unlike a name such as HEAD, an id always means the same files.
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_REMEMBERED_CHANGES, _REMEMBERED_LISTINGS = 32, 8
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


class Repository:
    """It remembers what git has said of commits, since a run asks the same many times."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path).using(
            GIT_DIR=path, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1"
        )
        self._trees: dict[str, str] = {}
        self._changes: dict[tuple[str, str], list[Change]] = {}
        self._listings: dict[str, dict[str, Entry]] = {}

    async def create(self, object_format: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        await self.git("init", "--bare", "--template=", f"--object-format={object_format}")
        (self.path / "info").mkdir(exist_ok=True)
        (self.path / "info" / "attributes").write_text(RAW_BYTES)

    def on_folder(self, folder: Path, index: Path) -> Git:
        return replace(self.git, cwd=folder).using(GIT_WORK_TREE=folder, GIT_INDEX_FILE=index)

    @contextmanager
    def scratch_file(self) -> Generator[Path]:
        """An unused name, such as a passing index needs."""
        path = self.path / f"scratch-{os.urandom(6).hex()}"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    async def commit(self, tree: str, parent: str | None, message: str) -> str:
        """A commit of `tree`, or `parent` itself where nothing differs."""
        if parent and tree == await self.tree_id(parent):
            return parent
        parents = ["-p", parent] if parent else []
        text = message.replace("\0", "").encode(errors="replace")
        commit = await self.git.line("commit-tree", *parents, tree, stdin=text)
        self._trees |= {commit: tree, tree: tree} if _OBJECT_ID.fullmatch(tree) else {}
        return commit

    async def tree_id(self, name: str) -> str:
        """Of a commit, or of a tree by any name."""
        tree = self._trees.get(name) or await self.git.line("rev-parse", f"{name}^{{tree}}")
        self._trees |= {name: tree} if _OBJECT_ID.fullmatch(name) else {}
        return tree

    async def hand_over(self, objects: Path, commit: str) -> None:
        """Copy a commit to another repository, less what both of them borrow."""
        is_lent_too = {*_lenders(self.path / "objects")} <= {objects.resolve(), *_lenders(objects)}
        options = ("--revs", "--non-empty", "--quiet", *(["--local"] if is_lent_too else []))
        pack = str(objects / "pack" / "pack")
        await self.git("pack-objects", *options, pack, stdin=f"{commit}\n".encode())

    def object_folders(self) -> list[Path]:
        """Its own, and those that it borrows from."""
        return [self.path / "objects", *_lenders(self.path / "objects")]

    async def empty_tree(self) -> str:
        return await self.git.line("mktree")

    async def tree_of(self, files: Mapping[str, Entry]) -> str:
        with self.scratch_file() as index:
            git = self.git.using(GIT_INDEX_FILE=index)
            await set_entries(git, files.items())
            return await git.line("write-tree", "--missing-ok")

    async def changes(self, old: str, new: str) -> list[Change]:
        pair = await self._id_of(old), await self._id_of(new)
        changes = self._deduce_changes(*pair)
        if changes is None:
            options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
            changes = _changes_in(await self.git.records("diff-tree", *options, *pair))
        _remember(self._changes, pair, changes, _REMEMBERED_CHANGES)
        return list(changes)

    async def files(self, commit: str, prefix: str = "") -> dict[str, Entry]:
        """The files under `prefix`, by their path from there, in order."""
        tree = await self._id_of(commit)
        files = self._listings[tree] if tree in self._listings else await self._list(tree)
        _remember(self._listings, tree, files, _REMEMBERED_LISTINGS)
        if not prefix:
            return dict(files)
        return {p.removeprefix(prefix): entry for p, entry in files.items() if p.startswith(prefix)}

    async def read(self, blob: str) -> bytes:
        return await self.git("cat-file", "blob", blob)

    async def diff(
        self, old: str, new: str, *, context: int, limit: int, prefix: str = ""
    ) -> str | None:
        """For a reader, with `context` lines around each change. None past `limit` bytes."""
        options = ("-p", f"-U{context}", "--no-renames", "--no-ext-diff", "--no-textconv")
        options += (f"--relative={prefix}",) if prefix else ()
        finished = await self.git.attempt("diff-tree", *options, old, new, output_limit=limit)
        return finished.stdout.decode(errors="replace") if finished.succeeded else None

    async def _id_of(self, name: str) -> str:
        """An id that names its files for good: that of its tree, if git need not be asked."""
        if _OBJECT_ID.fullmatch(name):
            return self._trees.get(name, name)
        return await self.tree_id(name)

    def _deduce_changes(self, old: str, new: str) -> list[Change] | None:
        """From how both differ from a third tree, which is usually the snapshot."""
        if self._knows_changes(old, new):
            return self._known_changes(old, new)
        for third in (tree for pair in self._changes for tree in pair):
            if self._knows_changes(old, third) and self._knows_changes(third, new):
                first, second = self._known_changes(old, third), self._known_changes(third, new)
                return combined_changes(first, second)
        return None

    def _knows_changes(self, old: str, new: str) -> bool:
        return old == new or (old, new) in self._changes or (new, old) in self._changes

    def _known_changes(self, old: str, new: str) -> list[Change]:
        return self._changes.get((old, new)) or reversed_changes(self._changes.get((new, old), ()))

    async def _list(self, tree: str) -> dict[str, Entry]:
        """By how it differs from the last one listed, which in a large project is far quicker."""
        if not self._listings:
            return _files_in(await self.git.records("ls-tree", "-r", "-z", tree))
        known, files = next(reversed(self._listings.items()))
        return _files_after(files, await self.changes(known, tree))


def _remember(recent: dict[_Key, _Value], key: _Key, value: _Value, limit: int) -> None:
    """The most recent comes last."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > limit:
        del recent[next(iter(recent))]


def _changes_in(records: Sequence[str]) -> list[Change]:
    changes: list[Change] = []
    for header, path in zip(records[::2], records[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, _ = header.removeprefix(":").split()
        changes.append(Change(path, Entry(old_mode, old_blob), Entry(new_mode, new_blob)))
    return changes


def _files_in(records: Iterable[str]) -> dict[str, Entry]:
    files: dict[str, Entry] = {}
    for record in records:
        header, path = record.split("\t", 1)
        mode, _, blob = header.split()
        files[path] = Entry(mode, blob)
    return files


def _files_after(before: Mapping[str, Entry], changes: Sequence[Change]) -> dict[str, Entry]:
    files = dict(before)
    for path, _, new in changes:
        if new.mode == ABSENT:
            del files[path]
        else:
            files[path] = new
    if any(change.old.mode == ABSENT for change in changes):
        return {path: files[path] for path in sorted(files)}
    return files


def _lenders(objects: Path) -> list[Path]:
    listing = objects / "info" / "alternates"
    lines = os.fsdecode(listing.read_bytes()).splitlines() if listing.is_file() else []
    return [(objects / line).resolve() for line in lines]


async def set_entries(git: Git, entries: Iterable[tuple[str, Entry]]) -> None:
    """Write entries into the index that `git` uses. One that is ABSENT removes its path."""
    lines = (f"{entry.mode} {entry.blob}\t{path}" for path, entry in entries)
    await git("update-index", "-z", "--index-info", stdin=as_records(lines))
