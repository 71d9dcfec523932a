"""Ends an agent that has hung, and spares one whose test suite is only slow and silent."""

import asyncio
import os
from contextlib import suppress

from ...kernel.process.tasks import end_tasks
from ...kernel.runtimes.contract import AgentRuntime, Fault, Pulse, Task, Turn
from ...kernel.store import EventStore, StoredEvent
from ...kernel.store.signals import STOP_AGENT, send_signal

SAMPLES = 4
# An agent that only waits still uses a little of a processor, for its timers.
BUSY_SHARE = 0.03


class Watchdog:
    def __init__(self, store: EventStore, run_id: str) -> None:
        self._store = store
        self._run_id = run_id
        self._stops: dict[str, asyncio.Future[str]] = {}

    async def watch(self, runtime: AgentRuntime, task: Task, limit: int, idle_limit: int) -> Turn:
        call = os.urandom(4).hex()
        stop = self._stops[call] = asyncio.get_running_loop().create_future()
        working = asyncio.create_task(runtime.work(task))
        watching = asyncio.create_task(self._raise_alarm(call, task.pulse, limit, idle_limit))
        try:
            await asyncio.wait([working, stop], return_when=asyncio.FIRST_COMPLETED)
        finally:
            del self._stops[call]
            await end_tasks([working, watching])
        if working.cancelled():
            return Turn(fault=Fault("timed_out", stop.result()))
        return working.result()

    def deliver(self, signal: StoredEvent) -> None:
        stop = self._stops.get(signal.payload["call"]) if signal.event_type == STOP_AGENT else None
        if stop and not stop.done():
            stop.set_result(signal.payload["reason"])

    async def _raise_alarm(self, call: str, pulse: Pulse, limit: int, idle_limit: int) -> None:
        try:
            await asyncio.wait_for(_until_idle(pulse, idle_limit), limit)
            reason = f"it was stopped after {idle_limit} s with no output and no activity"
        except TimeoutError:
            reason = f"it was stopped after {limit} s"
        await send_signal(self._store, self._run_id, STOP_AGENT, call=call, reason=reason)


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
