"""Finds the files that git's objects would give away: committed, staged, or once added."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from ..redaction.files import holds_secret
from ..redaction.secret_files import LARGEST_KEY_BYTES, looks_secret
from .blobs import read_blobs
from .git import Git

PathTest = Callable[[str], bool]
"""Of a path from the checkout's top."""

_REACHABLE = ("--objects", "--all", "--reflog", "--indexed-objects", "--missing=allow-any")
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")


class StoredFiles(NamedTuple):
    git: Git
    sizes: dict[str, int]
    """Of each blob that is not empty."""
    paths: dict[str, str]
    """The latest of each blob. What `git reset` or a dropped stash has left behind has none."""

    async def one_of(self, is_wanted: PathTest) -> str | None:
        stored = (path for path in dict.fromkeys(self.paths.values()) if is_wanted(path))
        return next(stored, None) or await self._one_left_behind(is_wanted)

    async def one_secret(self, is_exempt: PathTest) -> str | None:
        """A version that plainly holds none does not count, whatever the file holds by now."""
        top = self.git.cwd

        def is_suspect(path: str) -> bool:
            return looks_secret(top, path) and not is_exempt(path)

        names = set(filter(is_suspect, set(self.paths.values())))
        suspects = {blob: path for blob, path in self.paths.items() if path in names}
        contents = await read_blobs(self.git, filter(self._is_small, suspects))
        secrets = (
            path for blob, path in suspects.items() if holds_secret(path, contents.get(blob))
        )
        return next(secrets, None) or await self._one_left_behind(
            lambda path: is_suspect(path) and holds_secret(path, self._start_of(path))
        )

    async def _one_left_behind(self, is_wanted: PathTest) -> str | None:
        """Such a blob has no name, so it is known by the lines that the file still has."""
        nameless = list(filter(self._is_small, self.sizes.keys() - self.paths.keys()))
        if not nameless:
            return None
        untracked = await self.git.records(*_UNTRACKED)
        untracked += await self.git.records(*_UNTRACKED, "--ignored", "--directory")
        wanted = filter(is_wanted, untracked)
        owners = {line: path for path in wanted for line in _lines_of(self._start_of(path))}
        for content in (await read_blobs(self.git, nameless if owners else ())).values():
            lines = _lines_of(content)
            if 2 * len(shared := lines & owners.keys()) > len(lines):
                return owners[min(shared)]
        return None

    def _is_small(self, blob: str) -> bool:
        return self.sizes[blob] <= LARGEST_KEY_BYTES

    def _start_of(self, path: str) -> bytes:
        file = self.git.cwd / path
        with suppress(OSError):
            if file.is_file():
                with file.open("rb") as opened:
                    return opened.read(LARGEST_KEY_BYTES)
        return b""


async def stored_files(git: Git) -> StoredFiles:
    """`git` runs at the top of a checkout."""
    every = await git.line("cat-file", "--batch-all-objects", "--batch-check", "--unordered")
    facts = (line.split() for line in every.splitlines())
    sizes = {each[0]: int(each[2]) for each in facts if each[1] == "blob" and each[2] != "0"}
    lines = os.fsdecode(await git("rev-list", *_REACHABLE)).split("\n")
    paths = {blob: path for blob, _, path in (line.partition(" ") for line in lines)}
    # That list cuts a name at a line break.
    staged = (each.split("\t", 1) for each in await git.records("ls-files", "--stage", "-z"))
    paths |= {facts.split()[1]: path for facts, path in staged if "\n" in path}
    return StoredFiles(git, sizes, {blob: path for blob, path in paths.items() if blob in sizes})


def _lines_of(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines()} - {b""}
