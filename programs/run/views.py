"""A run as `ooo status` shows it, saved in the store so that showing it again needs no fold.

Importing and building the models of a fold takes as long as all the rest of the command. A view
is a checkpoint of a stream of its own: it is a cache, and one that is stale or damaged is ignored.
"""

import functools
import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...kernel.context import Context
from ...kernel.redaction import redact_data
from ...kernel.store import StoreFailure, Stream

# They hold the fold, the report, and the types and words that those use.
_CODE_FOLDERS = (
    "kernel",
    "kernel/evaluation",
    "kernel/runtimes",
    "kernel/seed",
    "kernel/tree",
    "kernel/workspace",
    "programs/run",
    "programs/run/delivery",
)


class RunView(NamedTuple):
    run_id: str
    sequence: int
    """The last of the run's events that it takes into account."""
    data: dict[str, Any]
    """The run's report as JSON."""
    started_at: str
    standing: str
    """Its status, passes, delivery and goal, in the columns of a list of runs."""
    heading: str
    text: str


async def load_view(context: Context, run_id: str) -> RunView | None:
    """None unless one was saved after the run's last event, by this code and in this home."""
    saved = await context.store.checkpoints(_stream(run_id))
    last = await context.store.last(Stream("run", run_id))
    if not (saved and last and saved[-1].sequence == last.sequence):
        return None
    state = json.loads(saved[-1].state)
    return RunView(**state["view"]) if state["made_by"] == _made_by(context) else None


async def save_view(context: Context, view: RunView) -> None:
    """Only for a run that has stopped. How a running one looks depends on its lease too."""
    # Reading a run's events teaches the redactor its secrets, so such a run is always folded.
    if redact_data(view.data) != view.data:
        return
    state = json.dumps({"made_by": _made_by(context), "view": view._asdict()})
    with suppress(StoreFailure):
        await context.store.save_checkpoint(_stream(view.run_id), view.sequence, state)


def _stream(run_id: str) -> Stream:
    return Stream("run_view", run_id)


def _made_by(context: Context) -> list[str]:
    """The text names paths in the home, which may have been moved."""
    return [str(context.home.path), code_version(Path(__file__).parents[2])]


@functools.cache
def code_version(package: Path) -> str:
    """Changes with any file that a view may depend on, even if the version number does not."""
    stamps: list[str] = []
    for name in _CODE_FOLDERS:
        with os.scandir(package / name) as entries:
            statuses = [each.stat() for each in entries if each.name.endswith(".py")]
        stamps += sorted(f"{each.st_mtime_ns}/{each.st_size}" for each in statuses)
    return hashlib.sha256(" ".join(stamps).encode()).hexdigest()
