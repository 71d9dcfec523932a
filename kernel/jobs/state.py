"""Jobs: commands that run detached. Their state is a fold over events, which only the owner writes.

These event types and payloads are a stored format.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from ..context import Progress, Result
from ..errors import EXIT_PAUSED, NotConfirmed, OuroborosError
from ..frozen import Frozen
from ..home import Home
from ..redaction import Verbatim
from ..store import EventStore, Stream
from ..store.ids import resolve_id
from ..store.journal import Journal, Payload, UnknownEvent
from ..store.leases import is_owned
from ..store.signals import cancel_reason
from ..workspace.history import Here

POLL_SECONDS = 0.1

JobStatus = Literal[
    "queued", "running", "cancel_requested", "completed", "failed", "cancelled", "interrupted"
]


class Ending(Frozen):
    """What the command would have printed, had it not been detached."""

    exit_code: int
    data: Any = None
    text: str = ""
    is_verbatim: bool = False
    error: str | None = None
    hint: str = ""
    question: str = ""
    """What the user would have had to agree to."""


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
    """Its latest event's number. It moves on real progress, and not on an agent's chatter."""
    links: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """The ids of what it works on, such as `session_id`."""
    message: str = ""
    heading: str = ""
    progress: dict[str, Progress] = {}  # noqa: RUF012
    ending: Ending | None = None


def fold(job: Job | None, event_type: str, payload: Payload) -> Job:
    if job is None:
        return Job.model_validate(payload)
    job = job.but(cursor=job.cursor + 1)
    match event_type.removeprefix("job."):
        case "started":
            return job.but(status="running")
        case "linked":
            return job.but(links=job.links | payload["links"])
        case "progressed":
            changed = {each["id"]: Progress(**each) for each in payload["progress"]}
            return job.but(
                progress=job.progress | changed,
                heading=payload["heading"] or job.heading,
                message=payload["message"] or job.message,
            )
        case "completed" | "failed" | "cancelled" | "interrupted" as status:
            return job.but(status=status, ending=Ending.model_validate(payload["ending"]))
        case _:
            raise UnknownEvent(job.id, event_type)


async def job_ids(store: EventStore) -> list[str]:
    """Newest first."""
    return await store.ids("job.created")


async def find_job(store: EventStore, given: str, cwd: Path) -> str:
    """`latest` is the last that was started in this project."""
    hint = "`ooo job status` lists the jobs."
    if given != "latest":
        return resolve_id(given, await job_ids(store), "job", hint)
    here, created = Here.at(cwd), await store.query(event_type="job.created", newest_first=True)
    ids = [each.aggregate_id for each in created if here.shares_project(Path(each.payload["cwd"]))]
    return resolve_id(given, ids, "job in this project", hint)


async def open_job(store: EventStore, job_id: str) -> Journal[Job]:
    journal = Journal(store, Stream("job", job_id), fold)
    await journal.load(Job)
    return journal


async def observe_job(
    store: EventStore,
    home: Home,
    job_id: str,
    *,
    until: Callable[[Job], object] = lambda _: True,
    timeout: float | None = None,
) -> Job:
    """The job as an onlooker should see it, once `until` holds, it has ended or time is up."""
    journal = await open_job(store, job_id)
    job = await _as_seen(store, home, journal)
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not until(job) and not job.ending:
                await asyncio.sleep(POLL_SECONDS)
                job = await _as_seen(store, home, journal)
    return job


async def _as_seen(store: EventStore, home: Home, journal: Journal[Job]) -> Job:
    # Asked first, so that an owner which ends just now is not taken for killed.
    owned = is_owned(home, journal.state.id)
    await journal.catch_up()
    job = journal.state
    if job.ending:
        return job
    if not owned:
        ending = Ending(
            exit_code=EXIT_PAUSED,
            error=f"The process of {job.id} ended before its work did.",
            hint=f"`ooo status` shows what can be resumed. Its log: {log_file(home, job.id)}",
        )
        return job.but(status="interrupted", ending=ending, cursor=job.cursor + 1)
    if await cancel_reason(store, job.id) is not None:
        return job.but(status="cancel_requested")
    return job


def log_file(home: Home, job_id: str) -> Path:
    return home.run_folder(job_id) / "job.log"


def report_job(job: Job) -> dict[str, Any]:
    ending = job.ending
    return {
        "job_id": job.id,
        "job_type": job.namespace,
        "command": ["ooo", job.namespace, job.command, *job.argv],
        "cwd": job.cwd,
        "created_at": job.created_at,
        "status": job.status,
        "is_terminal": ending is not None,
        "result_available": ending is not None and ending.error is None,
        "exit_code": ending and ending.exit_code,
        "error": ending and ending.error,
        "cursor": job.cursor,
        "links": job.links,
        "lifecycle_status": job.status,
        "session_id": job.links.get("auto_session_id"),
        "execution_id": job.links.get("session_id"),
        "lineage_id": None,
        **job.links,
        "message": job.message,
        "progress": [
            {"id": each.id, "title": each.title, "state": each.state}
            for each in job.progress.values()
        ],
    }


def result_of(ending: Ending) -> Result:
    """Return, or raise, as the command did."""
    if ending.error is not None:
        if ending.question:
            raise NotConfirmed(ending.error, ending.hint, ending.question)
        error = OuroborosError(ending.error, ending.hint)
        error.exit_code = ending.exit_code
        raise error
    text = Verbatim(ending.text) if ending.is_verbatim else ending.text
    return Result(ending.data, text, ending.exit_code)
