"""Keeps a plugin from git's objects where they hold a file that it may not read.

Objects are packed together, so one such file closes all of them.
"""

import asyncio
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ...kernel.workspace.git import Git, GitError
from ...kernel.workspace.paths import lies_in
from ...kernel.workspace.stored_files import stored_files
from .denials import Denial
from .git_places import History

# The plugin waits meanwhile.
_MOST_SECONDS = 60


class Search(NamedTuple):
    """All paths are absolute."""

    history: History
    is_named: bool
    """The user has granted the objects themselves. What they have denied still outweighs that."""
    denied: Collection[str]
    secret_aliases: Collection[str]
    is_granted_by_name: Callable[[str], bool]


def denial_of_objects(search: Search) -> Denial | None:
    if search.is_named and not search.denied:
        return None
    # In a thread of its own, since the caller's may be running an event loop.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, _denial_or_doubt(search)).result()


async def _denial_or_doubt(search: Search) -> Denial | None:
    try:
        async with asyncio.timeout(_MOST_SECONDS):
            return await _denial(search)
    except GitError as error:
        problem = error.message.rstrip(".")
    except TimeoutError:
        problem = f"it took more than {_MOST_SECONDS} s"
    cause = f"The search for them failed: {problem}."
    return Denial("read", search.history.objects, "secret", cause=cause)


async def _denial(search: Search) -> Denial | None:
    top, objects, _ = search.history

    def is_denied(path: str) -> bool:
        return lies_in(f"{top}/{path}", search.denied)

    def is_exempt(path: str) -> bool:
        return search.is_granted_by_name(f"{top}/{path}")

    def is_alias(path: str) -> bool:
        return lies_in(f"{top}/{path}", search.secret_aliases) and not is_exempt(path)

    files = await stored_files(Git(Path(top)))
    if search.denied and (path := await files.one_of(is_denied)):
        cause = "Git's objects hold it, so they are denied too."
        return Denial("read", f"{top}/{path}", "denied", cause=cause)
    if search.is_named:
        return None
    path = await files.one_secret(is_exempt)
    if not path and search.secret_aliases:
        path = await files.one_of(is_alias)
    cause = f"Git would give away {path}."
    return Denial("read", objects, "secret", cause=cause) if path else None
