"""Concurrency in which no task outlives its caller."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def cancel_on_signals() -> None:
    """Ctrl-C, SIGTERM and a closed terminal cancel the current task, so that it can clear up."""
    task = asyncio.current_task()
    assert task is not None

    def cancel_once() -> None:
        # A second Ctrl-C must not cut short the clearing up, which is brief and bounded.
        if not task.cancelling():
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Under `nohup` the user has asked us to outlive the terminal.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, cancel_once)


async def end_tasks(tasks: Collection[asyncio.Future[Any]]) -> None:
    """Cancel them, and wait until each has cleared up, even if we are cancelled meanwhile."""
    for task in tasks:
        task.cancel()
    ended = asyncio.gather(*tasks, return_exceptions=True)
    try:
        await asyncio.shield(ended)
    except asyncio.CancelledError:
        await ended
        raise


async def for_each(items: Sequence[T], act: Callable[[T], Awaitable[None]], at_once: int) -> None:
    """After an error nothing more is begun. What is under way, and perhaps paid for, ends first."""
    waiting = list(reversed(items))

    async def work() -> None:
        try:
            while waiting:
                await act(waiting.pop())
        finally:
            waiting.clear()

    workers = [asyncio.create_task(work()) for _ in items[:at_once]]
    try:
        if workers:
            await asyncio.wait(workers)
        for worker in workers:
            worker.result()
    finally:
        await end_tasks(workers)
