"""Decides between waiting for a copy that is in use and making another."""

import asyncio
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from .copy import Copy

_POLL_SECONDS = 0.05


class Slots:
    """A copy of a large project takes seconds to make, and a quick check is over sooner.

    So another is made only once none has come free for as long as the first one took to make.
    """

    def __init__(self, new_copy: Callable[[], Copy]) -> None:
        self._new_copy = new_copy
        self._first: Copy | None = None
        self._idle: list[Copy] = []
        self._freed = asyncio.Event()
        self._last_freed = 0.0

    @asynccontextmanager
    async def take(self, preferred: Path | None) -> AsyncGenerator[Copy]:
        await self._wait_while_worth_it()
        self._idle.sort(key=lambda each: each.folder == preferred)
        copy = self._idle.pop() if self._idle else self._new_copy()
        self._first = self._first or copy
        try:
            yield copy
        finally:
            self._idle.append(copy)
            self._last_freed = time.monotonic()
            self._freed.set()

    async def _wait_while_worth_it(self) -> None:
        since = time.monotonic()
        while self._first and not self._idle:
            cost = self._first.seconds_to_make
            if cost is None:
                since = time.monotonic()
            elif time.monotonic() - max(since, self._last_freed) >= cost:
                return
            self._freed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._freed.wait(), _POLL_SECONDS)
