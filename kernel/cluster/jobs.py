"""Has a worker do a job, once. A job is known by its id, so any process can follow it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any, NamedTuple

from temporalio.api.enums.v1 import PendingActivityState
from temporalio.client import ActivityExecutionDescription, ActivityFailureError
from temporalio.common import ActivityIDConflictPolicy, ActivityIDReusePolicy, RetryPolicy
from temporalio.exceptions import ActivityAlreadyStartedError, CancelledError
from temporalio.service import RPCError, RPCStatusCode

from ..process.tasks import end_tasks
from .roll_call import ANSWER_SECONDS, Member, call_roll, usable
from .server import RETRY_SECONDS, TRANSIENT, Server, Unknown

JOB = "ouroboros.step"
LOOK_SECONDS = 1
STOP_SECONDS = 6
_MOST_LOOKS_A_SECOND = 100
_ROLL_CALL_STANDS_SECONDS = 10
# Temporal wants a limit. Ours are the step's own, and the heartbeat.
_LONGEST = timedelta(days=30)

Json = dict[str, Any]
OnProgress = Callable[[Json], Awaitable[None]]


class Ended(NamedTuple):
    reply: Json | None
    """None if its worker was lost, or it was stopped before any took it."""
    was_begun: bool = True


class Queue:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.followed = 0
        self._calling = asyncio.Lock()
        self._members: list[Member] = []
        self._called_at = float("-inf")

    async def require_worker(self) -> None:
        """For jobs that wait. They share one roll call, which gives a worker time to restart."""
        async with self._calling:
            if time.monotonic() > self._called_at + _ROLL_CALL_STANDS_SECONDS:
                seconds = max(self.server.settings.outage_patience, ANSWER_SECONDS)
                self._members = await call_roll(self.server, seconds)
                self._called_at = time.monotonic()
        usable(self.server, self._members)

    async def stop_all(self, prefix: str) -> None:
        """The jobs whose id begins so."""
        client = self.server.client
        query = f"ActivityId STARTS_WITH '{prefix}' AND ExecutionStatus = 'Running'"

        async def ids() -> list[str]:
            return [each.activity_id async for each in client.list_activities(query)]

        found = await self.server.ask(ids, STOP_SECONDS)
        await asyncio.gather(*(Job(self, id).stop() for id in found))


class Job:
    def __init__(self, queue: Queue, id: str) -> None:
        self.id = id
        self._queue = queue
        self._server = queue.server
        self._handle = queue.server.client.get_activity_handle(id)
        self._starting: asyncio.Task[None] | None = None
        self._is_unknown = False

    async def see_through(self, payload: Json, on_progress: OnProgress, every: float) -> Ended:
        """Starts it, unless the server knows its id. Cancelling this leaves it running."""
        self._starting = asyncio.create_task(self._server.ask(lambda: self._start(payload)))
        await asyncio.shield(self._starting)
        ending = asyncio.create_task(self._ending())
        watching = asyncio.create_task(self._watch(on_progress, every))
        self._queue.followed += 1
        try:
            await asyncio.wait([ending, watching], return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._queue.followed -= 1
            await end_tasks([ending, watching])
        return watching.result() if ending.cancelled() else ending.result()

    async def stop(self) -> Ended:
        """Raises TimeoutError if neither its worker nor the server confirms it soon."""
        try:
            async with asyncio.timeout(STOP_SECONDS):
                if self._starting:
                    await asyncio.wait([self._starting])
                while not await self._ask_to_stop():
                    await asyncio.sleep(RETRY_SECONDS)
                ended = await self._ending()
                is_unknown = self._is_unknown and not self._starting
                return Ended(None, was_begun=False) if is_unknown else ended
        finally:
            await end_tasks([self._starting] if self._starting else [])

    async def _ask_to_stop(self) -> bool:
        """Whether the server has answered. It refuses if the job has ended already."""
        try:
            await self._handle.cancel()
        except RPCError as error:
            return error.status not in TRANSIENT
        return True

    async def _start(self, payload: Json) -> None:
        server = self._server
        with suppress(ActivityAlreadyStartedError):
            await server.client.start_activity(  # pyright: ignore[reportUnknownMemberType]
                JOB,
                payload,
                id=self.id,
                task_queue=server.queue,
                start_to_close_timeout=_LONGEST,
                heartbeat_timeout=timedelta(seconds=server.settings.worker_timeout),
                # The defaults would do it again after a timeout, or when its id is used again.
                retry_policy=RetryPolicy(maximum_attempts=1),
                id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
                id_reuse_policy=ActivityIDReusePolicy.REJECT_DUPLICATE,
            )

    async def _ending(self) -> Ended:
        """Waits through any outage. `_watch` decides when one has lasted too long."""
        task = asyncio.current_task()
        assert task
        while True:
            try:
                return Ended(await self._handle.result())
            except ActivityFailureError as error:
                # A worker that is told to stop gives a reply.
                return Ended(None, was_begun=not isinstance(error.cause, CancelledError))
            except RPCError as error:
                if error.status == RPCStatusCode.NOT_FOUND:
                    self._is_unknown = True
                    return Ended(None)
            except asyncio.CancelledError:
                # The library raises this for a broken connection too.
                if task.cancelling():
                    raise
            await asyncio.sleep(RETRY_SECONDS)

    async def _watch(self, on_progress: OnProgress, every: float) -> Ended:
        """Returns only if the server has forgotten the job."""
        since = time.monotonic()
        while True:
            await asyncio.sleep(max(every, self._queue.followed / _MOST_LOOKS_A_SECOND))
            try:
                seen = await self._server.ask(self._describe)
            except Unknown:
                return Ended(None)
            for progress in await seen.heartbeat_details() or ():
                await on_progress(progress)
            is_waiting = seen.run_state == PendingActivityState.PENDING_ACTIVITY_STATE_SCHEDULED
            if is_waiting and time.monotonic() > since + ANSWER_SECONDS:
                await self._queue.require_worker()
                since = time.monotonic()

    async def _describe(self) -> ActivityExecutionDescription:
        return await self._handle.describe(include_heartbeat_details=True)
