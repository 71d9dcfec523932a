"""A run's own repository: commits, and what differs between them."""

import os
import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from weakref import WeakValueDictionary

from .changes import Change, Entry, KnownTrees, files_after
from .git import Git, as_records

# Files are stored and restored byte for byte, whatever the project's .gitattributes asks.
RAW_BYTES = "* -text -filter -ident -working-tree-encoding !diff\n"

# Unlike a name such as HEAD, an id always means the same files.
_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# Shared for as long as any `Repository` on that path is in use.
_known_by_path = WeakValueDictionary[Path, KnownTrees]()


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path).using(
            GIT_DIR=path, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1"
        )
        self._known = _known_by_path.setdefault(path, KnownTrees())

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
        if _OBJECT_ID.fullmatch(tree):
            self._known.tree_ids |= {commit: tree, tree: tree}
        return commit

    async def tree_id(self, name: str) -> str:
        """Of a commit, or of a tree by any name."""
        known = self._known.tree_ids
        tree = known.get(name) or await self.git.line("rev-parse", f"{name}^{{tree}}")
        if _OBJECT_ID.fullmatch(name):
            known |= {name: tree, tree: tree}
        return tree

    async def copy_commit(self, objects: Path, commit: str) -> None:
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
        changes = self._known.changes(*pair)
        if changes is None:
            options = ("-r", "-z", "--no-renames", "--ignore-submodules=none")
            changes = _changes_in(await self.git.records("diff-tree", *options, *pair))
        self._known.add_changes(*pair, changes)
        return list(changes)

    async def files(self, commit: str, prefix: str = "") -> dict[str, Entry]:
        """The files under `prefix`, by their path from there, in order."""
        tree = await self._id_of(commit)
        files = await self._list(tree)
        self._known.add_listing(tree, files)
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
            return self._known.tree_ids.get(name, name)
        return await self.tree_id(name)

    async def _list(self, tree: str) -> dict[str, Entry]:
        """By how it differs from the last one listed, which in a large project is far quicker."""
        listings = self._known.listings
        if tree in listings:
            return listings[tree]
        if not listings:
            return _files_in(await self.git.records("ls-tree", "-r", "-z", tree))
        last, files = next(reversed(listings.items()))
        return files_after(files, await self.changes(last, tree))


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


def _lenders(objects: Path) -> list[Path]:
    listing = objects / "info" / "alternates"
    lines = os.fsdecode(listing.read_bytes()).splitlines() if listing.is_file() else []
    return [(objects / line).resolve() for line in lines]


async def set_entries(git: Git, entries: Iterable[tuple[str, Entry]]) -> None:
    """Write entries into the index that `git` uses. One that is ABSENT removes its path."""
    lines = (f"{entry.mode} {entry.blob}\t{path}" for path, entry in entries)
    await git("update-index", "-z", "--index-info", stdin=as_records(lines))
