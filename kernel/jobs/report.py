"""A job as its callers receive it."""

from typing import Any

from ..context import Result
from ..errors import NotConfirmed, OuroborosError
from ..redaction import Verbatim
from .events import JobEnding
from .state import Job


def report_job(job: Job) -> dict[str, Any]:
    """The JSON of a result. It is only ever written: code that needs a fact reads the `Job`."""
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


def result_of(ending: JobEnding) -> Result:
    """Return, or raise, as the command did."""
    if ending.error is not None:
        if ending.question:
            raise NotConfirmed(ending.error, ending.hint, ending.question)
        error = OuroborosError(ending.error, ending.hint)
        error.exit_code = ending.exit_code
        raise error
    text = Verbatim(ending.text) if ending.is_verbatim else ending.text
    return Result(ending.data, text, ending.exit_code)
