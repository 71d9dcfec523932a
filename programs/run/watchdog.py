"""Ends an agent that has hung, and spares one whose test suite is only slow and silent."""

import asyncio
from contextlib import suppress

from ...kernel.process.tasks import end_tasks
from ...kernel.runtimes.contract import AgentRuntime, Pulse, Task, Turn
from ...kernel.runtimes.faults import Fault

SAMPLES = 4
# An agent that only waits still uses a little of a processor, for its timers.
BUSY_SHARE = 0.03


async def watched(
    runtime: AgentRuntime, task: Task, limit: int, idle_limit: int, used: float = 0
) -> Turn:
    """`used` is the part of `limit` that the attempt took before an outage."""
    working = asyncio.create_task(runtime.work(task))
    idle = asyncio.create_task(_until_idle(task.pulse, idle_limit))
    try:
        await asyncio.wait(
            [working, idle], timeout=limit - used, return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        await end_tasks([working, idle])
    if not working.cancelled():
        return working.result()
    after = f"{limit} s" if idle.cancelled() else f"{idle_limit} s with no output and no activity"
    return Turn(fault=Fault("timed_out", f"it was stopped after {after}"))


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
