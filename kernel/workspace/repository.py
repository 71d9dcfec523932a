"""A run's own repository: commits, and what differs between them."""

import functools
import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from .git import Git, as_records

ABSENT = "000000"
EXECUTABLE = "100755"
SYMLINK = "120000"
SUBMODULE = "160000"

# Files are stored and restored byte for byte, whatever the project's .gitattributes asks.
RAW_BYTES = "* -text -filter -ident -working-tree-encoding !diff\n"


class Entry(NamedTuple):
    mode: str
    blob: str


class Change(NamedTuple):
    path: str
    old: Entry
    new: Entry


class Repository:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.git = Git(path).using(
            GIT_DIR=path, GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1"
        )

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
        if parent and tree == await self.git.line("rev-parse", f"{parent}^{{tree}}"):
            return parent
        parents = ["-p", parent] if parent else []
        text = message.replace("\0", "").encode(errors="replace")
        return await self.git.line("commit-tree", *parents, tree, stdin=text)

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
        if old == new:
            return []
        records = await self.git.records("diff-tree", "-r", "-z", "--no-renames", old, new)
        changes: list[Change] = []
        for header, path in zip(records[::2], records[1::2], strict=True):
            old_mode, new_mode, old_blob, new_blob, _ = header.removeprefix(":").split()
            changes.append(Change(path, Entry(old_mode, old_blob), Entry(new_mode, new_blob)))
        return changes

    async def files(self, commit: str, prefix: str = "") -> dict[str, Entry]:
        """The files under `prefix`, by their path from there."""
        listing = await self.git("ls-tree", "-r", "-z", commit, "--", prefix or ".")
        return dict(_files_in(listing, prefix))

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


# Several parts of a run ask for the snapshot's, which takes a while in a large project.
@functools.lru_cache(maxsize=1)
def _files_in(listing: bytes, prefix: str) -> dict[str, Entry]:
    files: dict[str, Entry] = {}
    for record in os.fsdecode(listing).split("\0")[:-1]:
        header, path = record.split("\t", 1)
        mode, _, blob = header.split()
        files[path.removeprefix(prefix)] = Entry(mode, blob)
    return files


def _lenders(objects: Path) -> list[Path]:
    listing = objects / "info" / "alternates"
    lines = os.fsdecode(listing.read_bytes()).splitlines() if listing.is_file() else []
    return [(objects / line).resolve() for line in lines]


async def set_entries(git: Git, entries: Iterable[tuple[str, Entry]]) -> None:
    """Write entries into the index that `git` uses. One that is ABSENT removes its path."""
    lines = (f"{entry.mode} {entry.blob}\t{path}" for path, entry in entries)
    await git("update-index", "-z", "--index-info", stdin=as_records(lines))
