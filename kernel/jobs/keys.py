"""Keeps a repeated call from repeating the work: calls with the same key share one job.

A caller that timed out or was restarted does not know that its work has begun, so it calls again.
A caller that has seen the result and calls again wants new work, so a fetched result frees the key.
"""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from ..frozen import Frozen
from ..home import Home
from ..store import EventStore
from ..store.aggregates import Aggregate, Event
from ..store.signals import SIGNALS, ResultCollected
from .state import JOBS, Job, observe_job

# An older result may describe files that have changed since.
MAX_RESULT_AGE = timedelta(minutes=2)


class JobKey(NamedTuple):
    name: str
    lasting: bool = False
    """The caller chose the key itself, so it names that job for good."""


class KeyClaimed(Event):
    TYPE = "job_key.claimed"

    job_id: str


class Claim(Frozen):
    job_id: str


def fold(_: Claim | None, event: KeyClaimed) -> Claim:
    match event:
        case KeyClaimed():
            return Claim(job_id=event.job_id)


JOB_KEYS = Aggregate("job_key", Claim, [KeyClaimed], fold)


def is_reusable(job: Job, key: JobKey, is_collected: bool, age: timedelta) -> bool:
    """Whether a call with this key gets `job`. `age` is the time since the job's last event."""
    if job.ending is None:
        return True
    if job.ending.error is not None and job.status == "failed":
        return False
    return key.lasting or (job.status != "cancelled" and not is_collected and age < MAX_RESULT_AGE)


async def job_for_key(store: EventStore, home: Home, key: JobKey) -> Job | None:
    claim = await JOB_KEYS.find(store, key.name)
    if claim is None:
        return None
    job = await observe_job(store, home, claim.job_id)
    last = await store.last(JOBS.stream(job.id))
    assert last
    age = datetime.now(UTC) - datetime.fromisoformat(last.timestamp)
    return job if is_reusable(job, key, await _is_collected(store, job), age) else None


async def claim_key(store: EventStore, key: JobKey, job_id: str) -> None:
    await JOB_KEYS.append(store, key.name, KeyClaimed(job_id=job_id))


async def mark_collected(store: EventStore, job: Job) -> None:
    if job.ending and not await _is_collected(store, job):
        await SIGNALS.append(store, job.id, ResultCollected())


async def _is_collected(store: EventStore, job: Job) -> bool:
    signals = await SIGNALS.find(store, job.id)
    return signals is not None and signals.is_collected
