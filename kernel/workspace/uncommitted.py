"""Finds what the work has moved or copied out of files that the user never committed."""

import os
import re
from collections.abc import AsyncIterator, Collection, Sequence
from typing import NamedTuple

from ..redaction import known_secrets
from ..redaction.project import secrets_in
from ..redaction.secret_files import has_secret_name, is_program
from ..redaction.values import looks_random
from .applying import Edit
from .blobs import blob_sizes, read_blobs
from .changes import ABSENT, Change
from .git import Git
from .ignored_work import is_output, written_since
from .merging import renames
from .project import Project
from .repository import Repository
from .staging import sizes_on_disk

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
    added, values = set[bytes](), set(known_secrets())
    async for change, old, new in _texts(repository, changes):
        added |= _lines(new) - _lines(old)
        text = new.decode(errors="replace") if has_secret_name(change.path) else ""
        if text and not is_program(change.path, text):
            values |= set(filter(looks_random, secrets_in(text)))
    added_text = b"\n".join(added)
    differing = [c for c in await repository.changes(head, work.before) if c.new.mode != ABSENT]
    paths = {change.path for change in changes}
    renamed = {old for old, new in (await renames(repository, *work)).items() if new in paths}
    copied = {change.new.blob for change in changes}
    sizes = await blob_sizes(repository.git, copied & {change.new.blob for change in differing})
    found: list[str] = []
    async for change, old, new in _texts(repository, differing):
        file = Uncommitted(change.path, _lines(new) - _lines(old), change.old.mode != ABSENT)
        is_whole = file.path in renamed or sizes.get(change.new.blob, 0) > _LEAST_OF_A_FILE
        if old.startswith(LFS_MARK) or (new and not file.lines):
            continue  # It differs from HEAD only as git checks it out.
        if is_whole or is_repeated(file, added, added_text):
            found.append(file.path)
    listing = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    ignored = await Git(project.root).records(*listing)
    secrets = _ignored_secrets(project, ignored) if added else []
    found += [file.path for file in secrets if is_repeated(file, added, added_text)]
    found += await _ignored_copies(project, repository, head, ignored, changes)
    if not found and await _has_new_secret(repository, head, values, added_text):
        return ["a secret variable or file"]
    return list(dict.fromkeys(found))


async def _has_new_secret(
    repository: Repository, head: str, values: Collection[str], added_text: bytes
) -> bool:
    for value in map(os.fsencode, values):
        if value in added_text:
            search = ("grep", "--quiet", "--fixed-strings", "-f", "-", head)
            if not (await repository.git.attempt(*search, stdin=value)).succeeded:
                return True
    return False


async def _ignored_copies(
    project: Project,
    repository: Repository,
    head: str,
    ignored: Collection[str],
    changes: Sequence[Change],
) -> list[str]:
    """A file that was lent may be ignored no longer once its folder is renamed."""
    blobs = {each.new.blob for each in changes if each.old.mode == ABSENT}
    if not blobs or not ignored:
        return []
    blobs -= {entry.blob for entry in (await repository.files(head)).values()}
    by_size: dict[int, list[str]] = {}
    for blob, size in (await blob_sizes(repository.git, blobs)).items():
        by_size.setdefault(size, []).append(blob)
    found: list[str] = []
    sources = (path for path in ignored if not is_output(path))
    for path, size in sizes_on_disk(project.root, written_since(project.root, sources, 0)).items():
        if size > _LEAST_OF_A_FILE and size in by_size and not is_output(path):
            hashed = await repository.git.attempt(
                "hash-object", "--no-filters", "--", str(project.root / path)
            )
            found += [path] if hashed.stdout.decode().strip() in by_size[size] else []
    return found


async def _texts(
    repository: Repository, changes: Sequence[Change]
) -> AsyncIterator[tuple[Change, bytes, bytes]]:
    """Each with its two sides. One that is absent or large is empty."""
    for start in range(0, len(changes), _FILES_AT_ONCE):
        some = changes[start : start + _FILES_AT_ONCE]
        blobs = (side.blob for each in some for side in each[1:] if side.mode != ABSENT)
        sizes = await blob_sizes(repository.git, blobs)
        small = (blob for blob, size in sizes.items() if size <= _LARGEST_COMPARED_BYTES)
        contents = await read_blobs(repository.git, small)
        for each in some:
            yield each, contents.get(each.old.blob, b""), contents.get(each.new.blob, b"")


def _ignored_secrets(project: Project, ignored: Collection[str]) -> list[Uncommitted]:
    """These are in no snapshot, but may have been lent to the agent."""
    found: list[Uncommitted] = []
    for path in filter(has_secret_name, ignored):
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
