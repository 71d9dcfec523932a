"""Keeps a repeated call from repeating the work: calls with the same key share one job.

A caller that timed out or was restarted cannot know that its work has begun, and asks again. But
one that has seen the result and asks again wants the work done anew, so that frees the key.
"""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ..home import Home
from ..store import EventStore, NewEvent, Stream
from ..store.signals import send_signal
from .state import Job, observe_job

COLLECTED = "result.collected"
# Past this, a result that nobody fetched is too likely to be of files that have changed since.
UNCOLLECTED_FOR = timedelta(minutes=2)


class JobKey(NamedTuple):
    name: str
    lasting: bool = False
    """The caller chose the key itself, so it names that job for good."""


async def job_for_key(store: EventStore, home: Home, key: JobKey) -> Job | None:
    claim = await store.last(Stream("job_key", key.name))
    if claim is None:
        return None
    job = await observe_job(store, home, claim.payload["job_id"])
    if job.ending is None:
        return job
    if job.ending.error is not None and job.status == "failed":
        return None
    return job if key.lasting or await _awaits_collection(store, job) else None


async def claim_key(store: EventStore, key: JobKey, job_id: str) -> None:
    stream = Stream("job_key", key.name)
    last = await store.last(stream)
    claim = NewEvent("job_key.claimed", {"job_id": job_id})
    await store.append(stream, [claim], expected=last.sequence if last else 0)


async def mark_collected(store: EventStore, job: Job) -> None:
    if job.ending and not await _was_collected(store, job):
        await send_signal(store, job.id, COLLECTED)


async def _was_collected(store: EventStore, job: Job) -> bool:
    return any(
        each.event_type == COLLECTED for each in await store.replay(Stream("signal", job.id))
    )


async def _awaits_collection(store: EventStore, job: Job) -> bool:
    last = await store.last(Stream("job", job.id))
    if last is None or job.status == "cancelled" or await _was_collected(store, job):
        return False
    return datetime.now(UTC) - datetime.fromisoformat(last.timestamp) < UNCOLLECTED_FOR
