"""A run or a job has one owner: the process that holds its lock."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from ..errors import Refused
from ..files import locked
from ..home import Home


class Owned(Refused):
    pass


@asynccontextmanager
async def owning(home: Home, id: str, patience: float = 0.5, what: str = "") -> AsyncGenerator[int]:
    """Be the owner. Some patience is needed, since `is_owned` holds the lock for an instant.

    Yields the lock's descriptor, by which ownership can be handed to a child.
    """
    deadline = asyncio.get_running_loop().time() + patience
    with ExitStack() as stack:
        while (lock := _acquire(stack, _lock_file(home, id), shared=False)) is None:
            if asyncio.get_running_loop().time() > deadline:
                message = f"{what or id} is in use by another process."
                raise Owned(message, "Wait for it to end; `ooo status` shows how far it is.")
            await asyncio.sleep(0.05)
        yield lock


def is_owned(home: Home, id: str) -> bool:
    path = _lock_file(home, id)
    with ExitStack() as stack:
        return path.exists() and _acquire(stack, path, shared=True) is None


def _lock_file(home: Home, id: str) -> Path:
    return home.run_folder(id) / "owner.lock"


def _acquire(stack: ExitStack, path: Path, *, shared: bool) -> int | None:
    try:
        return stack.enter_context(locked(path, wait=False, shared=shared))
    except BlockingIOError:
        return None
