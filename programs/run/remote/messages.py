"""What a run and a worker say to each other. Each commit in here is a stand-in."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from ....kernel.evaluation.verdicts import Checked, CheckResult, Rules, Subject
from ....kernel.frozen import Frozen
from ....kernel.runtimes.usage import Usage
from ....kernel.seed.model import Check
from ....kernel.settings import Value
from ....kernel.tree.nodes import Work
from ....kernel.workspace.environment import Environment
from ..steps.contract import AttemptResult, AttemptStep, DiscoverResult, DiscoverStep, Outage

# Temporal refuses a message of 2 MiB.
LARGEST_MESSAGE = 1_000_000
# A worker that is told to stop still has this long to send a result that is paid for.
SENDING_ONCE_STOPPED_SECONDS = 5
# The run chooses these. Every other setting is the worker's own, its confinement above all.
SETTINGS_OF_THE_RUN = (
    *("runtime", "permission_mode", "attempt_timeout", "check_timeout", "idle_timeout"),
    *("max_cost", "max_tokens", "max_calls", "timeout", "outage_patience"),
)

_COMMIT = r"^[0-9a-f]{40,64}$"
Commit = Annotated[str, Field(pattern=_COMMIT)]
Key = Annotated[str, Field(pattern=r"^[\w-]{1,100}$")]


def _inside(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError("it leads out of its folder")
    return path


def _require_commits(work: Work | None, *others: str) -> None:
    """Git would take anything else for a name or an option."""
    for each in (*others, *((work.base, work.commit) if work else ())):
        if not re.fullmatch(_COMMIT, each):
            raise ValueError("it is no commit")


class RunFacts(Frozen):
    """The same in all jobs, until the run is resumed."""

    key: Key
    """Begins the id of each job, and names the run on the work remote."""
    turn: Key
    """New at each resume, after which no earlier result of a check is to be used."""
    project: Key
    remote: str
    base: Commit
    root: Path
    """The user's folder, which a command may name."""
    prefix: Annotated[str, AfterValidator(_inside)]
    object_format: Literal["sha1", "sha256"]
    branch: str
    tag: str | None
    """The latest, from which a build may take its version."""
    host: str
    private: tuple[Path, ...]
    """To be hidden by a worker on the same host."""
    setup: str | None
    build: str
    agent_command: str | None
    """For a worker that has none of its own."""
    settings: dict[str, Value]


class BaselineTask(Frozen):
    kind: Literal["baseline"] = "baseline"
    check: Check
    is_guard: bool


class ExamineTask(Frozen):
    """The worker runs the baseline too, so that both results are of one environment."""

    kind: Literal["examine"] = "examine"
    subject: Subject
    rules: Rules
    commit: Commit
    occasion: str
    again: bool


class LocksTask(Frozen):
    kind: Literal["locks"] = "locks"
    commit: Commit
    parent: Commit
    protected: tuple[str, ...]


PaidTask = AttemptStep | DiscoverStep
Task = PaidTask | BaselineTask | ExamineTask | LocksTask


def _sound_task(task: Task) -> Task:
    """Steps and checks take any text, since on one machine it was checked when it was read."""
    paths: list[str | None] = []
    match task:
        case AttemptStep():
            _require_commits(task.earlier_work, task.commit)
            paths = [task.hidden, *task.artifacts]
        case DiscoverStep():
            _require_commits(task.failed_work, task.commit)
            paths = [task.hidden, task.log_name]
        case BaselineTask(check=check) | ExamineTask(subject=Subject(check=Check() as check)):
            paths = [*check.artifacts, *(file.path for file in check.files)]
        case _:
            pass
    for path in filter(None, paths):
        _inside(path)
    return task


class Order(Frozen):
    """A job's input."""

    run: RunFacts
    task: Annotated[Task, Field(discriminator="kind"), AfterValidator(_sound_task)]
    commits: tuple[Commit, ...]
    """Those that the task needs, beside the base."""
    spent: Usage
    """By the run so far. An agent is not tried again in an outage once that is too much."""


class LogPart(Frozen):
    """Of an agent's log, which is redacted already."""

    offset: int = Field(default=0, ge=0, le=1 << 30)
    data: str = ""
    """One character for each byte."""
    told: str | None = None


class Progress(Frozen):
    """A heartbeat's content. The server keeps only the latest."""

    worker: str
    activity: str = ""
    wait: str = ""
    log: LogPart = LogPart()


class LockedCommit(Frozen):
    with_fresh_locks: Commit


class Examined(Frozen):
    checked: Checked
    skipped: tuple[str, ...]
    """The tests that skipped themselves, before the work or after it."""


TaskResult = Examined | CheckResult | AttemptResult | Outage | DiscoverResult | LockedCommit


def _sound_result(result: TaskResult) -> TaskResult:
    if isinstance(result, AttemptResult | Outage):
        _require_commits(result.work)
    return result


class Reply(Frozen):
    """With neither a result nor an error, the job was stopped."""

    worker: str
    result: Annotated[TaskResult, AfterValidator(_sound_result)] | None = None
    error: tuple[str, str] | None = None
    """A message and a hint."""
    spent: Usage = Usage()
    """Where there is no result to say it."""
    environment: Environment | None = None
    warnings: tuple[str, ...] = ()
    log: LogPart = LogPart()


class Answer(Frozen):
    """A job's output."""

    reply: Reply | None = None
    """None if it is on the work remote, as the message of a commit on top of the work.

    What is paid for always goes there, where it outlasts a failure of the server.
    """


def reply_name(job_id: str) -> str:
    return f"replies/{job_id}"
