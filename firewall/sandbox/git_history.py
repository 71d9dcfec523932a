"""Finds a secret file that a plugin is kept from, and that git's objects would give away."""

import asyncio
import os
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ...kernel.redaction.public_files import is_plainly_public
from ...kernel.redaction.secret_files import LARGEST_KEY_BYTES
from ...kernel.workspace.git import Git, GitError

# The plugin waits meanwhile.
_MOST_SECONDS = 60
_KEY_SEARCH = ("--files-with-matches", "-z", "--no-recurse-submodules", "-F", "PRIVATE KEY")
_IF_GIT_CANNOT_TELL = "a secret file"


def stored_secret(
    top: str, suspects: Collection[str], is_secret: Callable[[str], bool]
) -> str | None:
    """Its path from `top`, which is a checkout's. `suspects` are absolute, and have such a name."""
    # In a thread of its own, since the caller's may be running an event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, _stored_secret(top, suspects, is_secret)).result()


async def _stored_secret(
    top: str, suspects: Collection[str], is_secret: Callable[[str], bool]
) -> str | None:
    git = Git(Path(top))
    try:
        async with asyncio.timeout(_MOST_SECONDS):
            found = os.fsdecode((await git.attempt("grep", *_KEY_SEARCH)).stdout)
            places = {*suspects, *(f"{top}/{path}" for path in found.split("\0")[:-1])}
            secrets = [
                place.removeprefix(f"{top}/")
                for place in sorted(places)
                if place.startswith(f"{top}/") and is_secret(place) and not _is_public(place)
            ]
            if not secrets:
                return None
            return await _one_that_was_added(git, secrets) or await _one_in_a_commit(git, secrets)
    except (GitError, OSError):
        return _IF_GIT_CANNOT_TELL


async def _one_that_was_added(git: Git, paths: list[str]) -> str | None:
    records = (each.split("\t", 1) for each in await git.records("ls-files", "--stage", "-z"))
    tracked = {path: facts.split()[1] for facts, path in records}
    if path := next((each for each in paths if each in tracked), None):
        return path
    # `git reset` leaves behind what `git add` has stored.
    hashes = await git("hash-object", "--no-filters", "--", *paths)
    answers = await git.line("cat-file", "--batch-check=%(objectname)", stdin=hashes)
    # A copy of a tracked file, such as `.env.example`, tells nothing new.
    known = set(tracked.values())
    for path, answer in zip(paths, answers.splitlines(), strict=True):
        if not answer.endswith(" missing") and answer not in known:
            return path
    return None


async def _one_in_a_commit(git: Git, paths: list[str]) -> str | None:
    anywhere = ("--all", "--reflog", "--full-history")
    if not (commit := await git.line("rev-list", *anywhere, "-1", "--", *paths)):
        return None
    names = ("--root", "-r", "-m", "--no-commit-id", "--name-only", "-z")
    return next(iter(await git.records("diff-tree", *names, commit, "--", *paths)), paths[0])


def _is_public(place: str) -> bool:
    file = Path(place)
    is_small = file.stat().st_size <= LARGEST_KEY_BYTES
    return is_small and is_plainly_public(place, file.read_text(errors="replace"))
