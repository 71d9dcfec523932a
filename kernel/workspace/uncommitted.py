"""Finds what the work has moved or copied out of files that the user never committed."""

import re
from collections.abc import AsyncIterator, Collection, Sequence
from typing import NamedTuple

from ..secret_files import has_secret_name
from .applying import Edit
from .blobs import blob_sizes, read_blobs
from .git import Git
from .merging import renames
from .project import Project
from .repository import ABSENT, Change, Repository

LFS_MARK = b"version https://git-lfs."

_LARGEST_COMPARED_BYTES = 1024**2
_FILES_AT_ONCE = 200
# Less than these is likely to be the same by chance.
_LEAST_OF_A_FILE, _LEAST_OF_AN_EDIT, _LEAST_OF_ONE_LINE = 6, 20, 40
_ASSIGNMENT = re.compile(rb"""([\w.-]{1,80})["']? ?[=:] ?(["']?)([^"'\s()]{6,})""")
_SECRET_WORD = re.compile(rb"(?i)key|token|secret|pass|credential|auth")


class Uncommitted(NamedTuple):
    path: str
    lines: set[bytes]
    """Those that the user's HEAD does not have in this file."""
    is_tracked: bool


def is_repeated(file: Uncommitted, added: set[bytes], added_text: bytes) -> bool:
    """Whether the added lines hold most of it, a long line of it, or a secret from it."""
    shared = file.lines & added
    size = sum(map(len, shared))
    least = _LEAST_OF_AN_EDIT if file.is_tracked else _LEAST_OF_A_FILE
    if size >= least and 2 * size >= sum(map(len, file.lines)):
        return True
    if any(len(line) >= _LEAST_OF_ONE_LINE for line in shared):
        return True
    return any(value in added_text for value in _secret_values(file))


async def uncommitted_sources(
    project: Project, repository: Repository, head: str, work: Edit, changes: Sequence[Change]
) -> list[str]:
    """The uncommitted files whose content these changes would bring into a commit."""
    added = set[bytes]()
    async for _, old, new in _texts(repository, changes):
        added |= _lines(new) - _lines(old)
    added_text = b"\n".join(added)
    differing = [c for c in await repository.changes(head, work.before) if c.new.mode != ABSENT]
    paths = {change.path for change in changes}
    renamed = {old for old, new in (await renames(repository, *work)).items() if new in paths}
    copied = {change.new.blob for change in changes}
    sizes = await blob_sizes(repository, copied & {change.new.blob for change in differing})
    found: list[str] = []
    async for change, old, new in _texts(repository, differing):
        file = Uncommitted(change.path, _lines(new) - _lines(old), change.old.mode != ABSENT)
        is_whole = file.path in renamed or sizes.get(change.new.blob, 0) > _LEAST_OF_A_FILE
        if old.startswith(LFS_MARK) or (new and not file.lines):
            continue  # It differs from HEAD only as git checks it out.
        if is_whole or is_repeated(file, added, added_text):
            found.append(file.path)
    secrets = await _ignored_secrets(project) if added else []
    return found + [file.path for file in secrets if is_repeated(file, added, added_text)]


async def _texts(
    repository: Repository, changes: Sequence[Change]
) -> AsyncIterator[tuple[Change, bytes, bytes]]:
    """Each with its two sides. One that is absent or large is empty."""
    for start in range(0, len(changes), _FILES_AT_ONCE):
        some = changes[start : start + _FILES_AT_ONCE]
        blobs = (side.blob for each in some for side in each[1:] if side.mode != ABSENT)
        sizes = await blob_sizes(repository, blobs)
        small = (blob for blob, size in sizes.items() if size <= _LARGEST_COMPARED_BYTES)
        contents = await read_blobs(repository, small)
        for each in some:
            yield each, contents.get(each.old.blob, b""), contents.get(each.new.blob, b"")


async def _ignored_secrets(project: Project) -> list[Uncommitted]:
    """These are in no snapshot, but may have been lent to the agent."""
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    paths = filter(has_secret_name, await Git(project.root).records(*listing))
    found: list[Uncommitted] = []
    for path in paths:
        file = project.root / path
        if file.is_file() and file.stat().st_size <= _LARGEST_COMPARED_BYTES:
            found.append(Uncommitted(path, _lines(file.read_bytes()), is_tracked=False))
    return found


def _secret_values(file: Uncommitted) -> Collection[bytes]:
    """In code only a string is a value. In a file of secrets, so is whatever looks random."""
    holds_secrets = has_secret_name(file.path)
    values: set[bytes] = set()
    for line in file.lines:
        if not holds_secrets and not _SECRET_WORD.search(line):
            continue
        for name, quote, value in _ASSIGNMENT.findall(line):
            is_random = len(value) >= 12 and re.search(rb"\d", value)
            is_named = _SECRET_WORD.search(name)
            is_literal = is_random or (quote and not value.islower())
            if (is_random or is_named) if holds_secrets else (is_named and is_literal):
                values.add(value)
    return values


def _lines(content: bytes) -> set[bytes]:
    return {line.strip() for line in content.splitlines()} - {b""}
