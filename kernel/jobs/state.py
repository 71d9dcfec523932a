"""A job as the fold of its events, and as other processes see it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

from ..context import Progress
from ..errors import EXIT_NOT_PASSED, EXIT_OK, EXIT_PAUSED
from ..frozen import Frozen
from ..home import Home
from ..store import EventStore
from ..store.aggregates import Aggregate, Journal, Observed
from ..store.ids import resolve_id
from ..store.signals import cancel_reason
from ..workspace.history import Here
from .events import (
    EndStatus,
    JobCancelled,
    JobCompleted,
    JobCreated,
    JobEnd,
    JobEnded,
    JobEnding,
    JobEvent,
    JobFailed,
    JobInterrupted,
    JobLinked,
    JobProgressed,
    JobStarted,
)

POLL_SECONDS = 0.1

JobStatus = Literal["queued", "running", "cancel_requested", EndStatus]


class Job(Frozen):
    id: str
    namespace: str
    command: str
    argv: tuple[str, ...]
    """Redacted, for display."""
    cwd: str
    created_at: str
    status: JobStatus = "queued"
    cursor: int = 1
    """The number of its latest event. An agent's output alone does not move it."""
    links: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """The ids of what it works on, such as `session_id`."""
    message: str = ""
    heading: str = ""
    progress: dict[str, Progress] = {}  # noqa: RUF012
    ending: JobEnding | None = None


def fold(job: Job | None, event: JobEvent) -> Job:
    if isinstance(event, JobCreated):
        return Job(**dict(event))
    assert job
    job = job.but(cursor=job.cursor + 1)
    match event:
        case JobStarted():
            return job.but(status="running")
        case JobLinked():
            return job.but(links=job.links | event.links)
        case JobProgressed():
            return job.but(
                progress=job.progress | {each.id: each for each in event.progress},
                heading=event.heading or job.heading,
                message=event.message or job.message,
            )
        case JobEnded():
            return job.but(status=event.STATUS, ending=event.ending)


JOBS = Aggregate[Job, JobEvent]("job", Job, get_args(JobEvent), fold)
JobJournal = Journal[Job, JobEvent]


def end_event(ending: JobEnding, is_cancel_requested: bool) -> JobEnd:
    """Work that succeeded counts as completed, even if a cancel arrived at the last moment."""
    if ending.exit_code == EXIT_OK:
        return JobCompleted(ending=ending)
    if is_cancel_requested:
        return JobCancelled(ending=ending.but(exit_code=EXIT_NOT_PASSED))
    if ending.exit_code == EXIT_PAUSED:
        return JobInterrupted(ending=ending)
    return JobFailed(ending=ending)


def shown_job(observed: Observed[Job], is_cancel_requested: bool, log: Path) -> Job:
    """Adds what the job could not record itself: that it was killed, or is asked to cancel."""
    job = observed.state
    if job.ending:
        return job
    if not observed.has_owner:
        ending = JobEnding(
            exit_code=EXIT_PAUSED,
            error=f"The process of {job.id} ended before its work did.",
            hint=f"`ooo status` shows what can be resumed. Its log: {log}",
        )
        return fold(job, JobInterrupted(ending=ending))
    return job.but(status="cancel_requested") if is_cancel_requested else job


async def observe_job(
    store: EventStore,
    home: Home,
    job_id: str,
    *,
    until: Callable[[Job], object] = lambda _: True,
    timeout: float | None = None,
) -> Job:
    """Waits until `until` holds, the job has ended or the time is up."""
    journal = await JOBS.open(store, job_id)

    async def look() -> Job:
        observed = await journal.observe()
        is_cancel_requested = await cancel_reason(store, job_id) is not None
        return shown_job(observed, is_cancel_requested, log_file(home, job_id))

    job = await look()
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not until(job) and not job.ending:
                await asyncio.sleep(POLL_SECONDS)
                job = await look()
    return job


async def find_job(store: EventStore, given: str, cwd: Path, hint: str = "") -> str:
    """The id that the user means. `latest` is the last job started in this project."""
    if given != "latest":
        return resolve_id(given, await JOBS.ids(store), "job", hint)
    here, stored = Here.at(cwd), await store.query(event_type=JobCreated.TYPE, newest_first=True)
    created = (JobCreated.from_json(each.payload) for each in stored)
    ids = [each.id for each in created if here.shares_project(Path(each.cwd))]
    return resolve_id(given, ids, "job in this project", hint)


def log_file(home: Home, job_id: str) -> Path:
    return home.run_folder(job_id) / "job.log"
