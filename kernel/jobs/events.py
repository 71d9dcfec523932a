"""What can happen to a job. These types and fields are a stored format."""

from typing import Any, ClassVar, Literal

from ..context import Progress
from ..frozen import Frozen
from ..store.aggregates import Event

EndStatus = Literal["completed", "failed", "cancelled", "interrupted"]


class JobEnding(Frozen):
    """What the command would have printed in the foreground."""

    exit_code: int
    data: Any = None
    text: str = ""
    is_verbatim: bool = False
    error: str | None = None
    hint: str = ""
    question: str = ""
    """What the user would have had to agree to."""


class JobCreated(Event):
    TYPE = "job.created"

    id: str
    namespace: str
    command: str
    argv: tuple[str, ...]
    cwd: str
    created_at: str


class JobStarted(Event):
    TYPE = "job.started"


class JobLinked(Event):
    TYPE = "job.linked"

    links: dict[str, str]


class JobProgressed(Event):
    """Only what has changed. An empty heading or message leaves the earlier one."""

    TYPE = "job.progressed"

    heading: str
    message: str
    progress: tuple[Progress, ...]


class JobEnded(Event):
    STATUS: ClassVar[EndStatus]

    ending: JobEnding


class JobCompleted(JobEnded):
    TYPE, STATUS = "job.completed", "completed"


class JobFailed(JobEnded):
    TYPE, STATUS = "job.failed", "failed"


class JobCancelled(JobEnded):
    TYPE, STATUS = "job.cancelled", "cancelled"


class JobInterrupted(JobEnded):
    TYPE, STATUS = "job.interrupted", "interrupted"


JobEnd = JobCompleted | JobFailed | JobCancelled | JobInterrupted
JobEvent = JobCreated | JobStarted | JobLinked | JobProgressed | JobEnd
