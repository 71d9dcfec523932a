"""An ACP connection to an agent that the process runner starts, logs and ends."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from acp.connection import Connection

from ..process.tasks import end_tasks
from .contract import Task
from .faults import Fault
from .headless import NO_RESULT, run_agent

# Once its input has ended, how long an agent may take to save its session and exit.
EXIT_GRACE_SECONDS = 3

# The SDK logs a traceback for every message that it cannot place.
logging.getLogger("acp").addHandler(logging.NullHandler())

Handler = Callable[[str, Any, bool], Awaitable[Any]]


async def run_connected(
    argv: Sequence[str],
    task: Task,
    handle: Handler,
    talk: Callable[[Connection], Awaitable[None]],
) -> Fault | None:
    """Returns None if `talk` finished. `handle` gets the agent's requests and notifications."""
    wire = _Wire()
    running = asyncio.create_task(run_agent(argv, task, wire.arrive, wire.attach))
    running.add_done_callback(lambda _: wire.end())
    connection = Connection(handle, wire)
    try:
        await talk(connection)
        await wire.close()
        await asyncio.wait([running], timeout=EXIT_GRACE_SECONDS)
    except ConnectionError:
        await wire.close()
        return await running or NO_RESULT
    finally:
        await end_tasks([running])
        await connection.close()
    return None


class _Wire:
    """The SDK's `Transport`."""

    def __init__(self) -> None:
        self._arrived: asyncio.Queue[dict[str, Any] | None] = asyncio.Queue()
        self._pipe: asyncio.WriteTransport | None = None
        self._started_or_ended = asyncio.Event()

    def attach(self, pipe: asyncio.WriteTransport) -> None:
        self._pipe = pipe
        self._started_or_ended.set()

    def arrive(self, line: str) -> None:
        # Agents do print banners among their messages.
        with suppress(ValueError, RecursionError):
            if line.lstrip().startswith("{"):
                self._arrived.put_nowait(json.loads(line))

    def end(self) -> None:
        self._arrived.put_nowait(None)
        self._started_or_ended.set()

    async def send(self, message: dict[str, Any]) -> None:
        await self._started_or_ended.wait()
        if self._pipe is None or self._pipe.is_closing():
            raise ConnectionError
        self._pipe.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        return await self._arrived.get()

    async def close(self) -> None:
        if self._pipe:
            self._pipe.close()
