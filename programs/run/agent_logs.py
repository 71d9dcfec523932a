"""Where a run keeps what each agent was told, and what it printed."""

import itertools
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ...kernel.home import Home
from ...kernel.runtimes.contract import Task


class Told(NamedTuple):
    at: str
    criteria: list[str]
    prompt: str


def logs_folder(home: Home, run_id: str) -> Path:
    return home.run_folder(run_id) / "logs"


def unused_log(folder: Path, name: str) -> Path:
    """A criterion may be studied more than once."""
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    logs = (folder / f"{each}.log" for each in names)
    return next(log for log in logs if not log.with_suffix(".told").exists())


def save_told(task: Task) -> None:
    """A task's prompt is redacted already."""
    write_told(task.log, task.criteria, task.prompt)


def write_told(log: Path, criteria: Sequence[str], prompt: str) -> None:
    told = Told(datetime.now(UTC).isoformat(), list(criteria), prompt)
    log.with_suffix(".told").write_text(json.dumps(told._asdict()))


def read_told(log: Path) -> Told | None:
    """None before the agent is called, and in the runs of earlier releases."""
    with suppress(OSError, ValueError):
        return Told(**json.loads(log.with_suffix(".told").read_bytes()))
    return None
