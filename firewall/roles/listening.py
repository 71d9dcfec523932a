"""Starts the process that tells listeners of a run. The run never waits for it."""

import json
import os
from collections.abc import AsyncGenerator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict

from ...kernel.process.detached import start_detached
from ...kernel.utf8 import own_module
from ..call import Caller


@asynccontextmanager
async def listening(
    caller: Caller, run_id: str, after: int, sequence: Callable[[], int]
) -> AsyncGenerator[None]:
    """It reads the events from the store. A pipe tells it where ours end, or that we have died."""
    reader, writer = os.pipe()
    try:
        with suppress(OSError):
            await _start(caller, run_id, after, reader)
        yield
    finally:
        with suppress(OSError):
            os.write(writer, str(sequence()).encode())
        os.close(writer)
        os.close(reader)


async def _start(caller: Caller, run_id: str, after: int, reader: int) -> None:
    request = {
        "run_id": run_id,
        "after": after,
        "pipe": reader,
        "home": str(caller.home.path),
        "cwd": str(caller.cwd),
        "settings": asdict(caller.settings),
    }
    await start_detached(
        own_module("ouroboros.firewall.listener_main"),
        cwd=caller.home.path,
        stdin=json.dumps(request).encode(),
        log=caller.home.path / "listeners.log",
        pass_fds=[reader],
    )
