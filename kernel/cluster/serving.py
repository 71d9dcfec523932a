"""A worker's side of Temporal: takes jobs, answers roll calls, and shows that it is alive."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Protocol

from temporalio import activity
from temporalio.worker import Worker

from ..process.tasks import end_tasks
from ..text import one_line
from .jobs import JOB, Json
from .roll_call import ROLL_CALL, Member
from .server import Server, ServerError

# A cancellation reaches a job only in the answer to a heartbeat.
HEARTBEAT_SECONDS = 1


class Errand(Protocol):
    """One job, on the worker that has taken it."""

    def progress(self) -> Json: ...

    async def reply(self) -> Json:
        """If it is cancelled, it clears up and replies all the same."""
        ...


async def serve(
    server: Server,
    member: Member,
    take: Callable[[str, Json], Errand],
    meanwhile: Callable[[], Awaitable[None]],
) -> None:
    """Until it is cancelled. The jobs under way are then stopped, and their runs told so."""

    @activity.defn(name=JOB)
    async def job(payload: Json) -> Json:
        errand = take(activity.info().activity_id, payload)
        beating = asyncio.create_task(_beat(errand))
        try:
            return await errand.reply()
        finally:
            beating.cancel()

    @activity.defn(name=ROLL_CALL)
    async def answer() -> str:
        return member.line

    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    workers = [
        Worker(
            server.client,
            task_queue=server.queue,
            identity=member.name,
            activities=[job],
            max_concurrent_activities=member.slots,
            # By default a heartbeat is held back for most of its timeout.
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS / 2),
        ),
        Worker(
            server.client,
            task_queue=server.roll_call_queue,
            identity=member.line,
            activities=[answer],
        ),
    ]
    tasks = [*(asyncio.create_task(w.run()) for w in workers), asyncio.ensure_future(meanwhile())]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await end_tasks(tasks)
    try:
        done.pop().result()
    except RuntimeError as error:
        cause = one_line(str(error.__cause__ or error), 300)
        raise ServerError(f"{server.name} gives this worker no more jobs: {cause}") from None


async def _beat(errand: Errand) -> None:
    """The first comes late, since most checks are over by then."""
    await asyncio.sleep(HEARTBEAT_SECONDS / 2)
    while True:
        activity.heartbeat(errand.progress())
        await asyncio.sleep(HEARTBEAT_SECONDS)
