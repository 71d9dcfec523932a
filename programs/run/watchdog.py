"""Ends an agent that has hung, and spares one whose test suite is only slow and silent."""

import asyncio
from contextlib import suppress

from ...kernel.process.tasks import end_tasks
from ...kernel.runtimes.contract import AgentRuntime, Fault, Pulse, Task, Turn

SAMPLES = 4
# An agent that only waits still uses a little of a processor, for its timers.
BUSY_SHARE = 0.03


class Watchdog:
    async def watch(self, runtime: AgentRuntime, task: Task, limit: int, idle_limit: int) -> Turn:
        working = asyncio.create_task(runtime.work(task))
        watching = asyncio.create_task(_reason_to_stop(task.pulse, limit, idle_limit))
        try:
            await asyncio.wait([working, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await end_tasks([working, watching])
        if working.cancelled():
            return Turn(fault=Fault("timed_out", watching.result()))
        return working.result()


async def _reason_to_stop(pulse: Pulse, limit: int, idle_limit: int) -> str:
    try:
        await asyncio.wait_for(_until_idle(pulse, idle_limit), limit)
    except TimeoutError:
        return f"it was stopped after {limit} s"
    return f"it was stopped after {idle_limit} s with no output and no activity"


async def _until_idle(pulse: Pulse, seconds: int) -> None:
    interval = seconds / SAMPLES
    quiet, printed = 0, 0
    before: dict[int, float] = {}
    while quiet < SAMPLES:
        await asyncio.sleep(interval)
        now = _processor_seconds(pulse.pid)
        is_busy = now.keys() != before.keys() or (
            sum(now.values()) - sum(before.values()) > BUSY_SHARE * interval
        )
        quiet = 0 if is_busy or pulse.output_bytes != printed else quiet + 1
        before, printed = now, pulse.output_bytes


def _processor_seconds(pid: int | None) -> dict[int, float]:
    """Of the agent and each of its descendants, with the children that they have collected."""
    import psutil

    seconds: dict[int, float] = {}
    with suppress(psutil.Error):
        agent = psutil.Process(pid) if pid else None
        for process in [agent, *agent.children(recursive=True)] if agent else []:
            seconds[process.pid] = sum(process.cpu_times()[:4])
    return seconds
