"""Leases say who owns a run, a job or a session, and whether that owner is still alive."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ..errors import Refused
from ..files import locked
from ..home import Home

LOCK_FILE = "owner.lock"
# Not 0, because `FileLeases.is_held` takes the lock for an instant.
DEFAULT_TIMEOUT_SECONDS = 0.5
_RETRY_SECONDS = 0.05


class InUse(Refused):
    def __init__(self, what: str, holder: str = "another process", more: str = "") -> None:
        super().__init__(
            f"{what} is in use by {holder}.",
            f"Wait for it to end; `ooo status` shows how far it is. {more}".strip(),
        )


class LeaseLost(Refused):
    def __init__(self, what: str) -> None:
        super().__init__(
            f"Another machine has taken over {what}, so this process has stopped.",
            "The store had not heard from it for too long. `ooo status` shows how far it is.",
        )


@dataclass
class Lease:
    descriptors: tuple[int, ...]
    """A child process that inherits these holds a local lease until it exits."""
    name: str = ""
    token: str = ""
    """By which a shared store knows the holder."""
    is_lost: bool = False


class Leases(Protocol):
    """Each store provides these, so that all who share the store see the same owners.

    A lease has one holder at a time. It ends when the holder releases it or dies. A shared store
    also takes it from a holder that it has not heard from, whose task is then cancelled, and gets
    LeaseLost from `hold`.
    """

    def hold(
        self, name: str, timeout: float = DEFAULT_TIMEOUT_SECONDS, label: str = ""
    ) -> AbstractAsyncContextManager[Lease]:
        """Waits up to `timeout` seconds, then raises InUse, which names `label` or else `name`."""
        ...

    async def is_held(self, name: str) -> bool: ...


class FileLeases:
    """For a store on this machine: file locks, which the system releases when a process dies."""

    def __init__(self, home: Home) -> None:
        self._home = home

    @asynccontextmanager
    async def hold(
        self, name: str, timeout: float = DEFAULT_TIMEOUT_SECONDS, label: str = ""
    ) -> AsyncGenerator[Lease]:
        deadline = time.monotonic() + timeout
        with ExitStack() as stack:
            while (descriptor := _try_lock(stack, self.path_of(name), shared=False)) is None:
                if time.monotonic() > deadline:
                    raise InUse(label or name)
                await asyncio.sleep(_RETRY_SECONDS)
            yield Lease((descriptor,))

    async def is_held(self, name: str) -> bool:
        path = self.path_of(name)
        with ExitStack() as stack:
            return path.exists() and _try_lock(stack, path, shared=True) is None

    def path_of(self, name: str) -> Path:
        return self._home.run_folder(name) / LOCK_FILE


def _try_lock(stack: ExitStack, path: Path, *, shared: bool) -> int | None:
    try:
        return stack.enter_context(locked(path, wait=False, shared=shared))
    except BlockingIOError:
        return None
