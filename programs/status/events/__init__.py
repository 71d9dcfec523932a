"""`ooo events`."""

import json
from datetime import datetime

from ....kernel.context import Context, Result
from ....kernel.jobs.state import JOBS
from ....kernel.store import StoredEvent
from ....kernel.store.ids import resolve_id
from ....kernel.text import one_line
from ....kernel.tree.records import RUNS
from ....kernel.workspace.history import ids_in_project
from ...run.delivery.finding import find_run

_SESSIONS = ("auto", "lineage", "interview", "pm")


async def show(
    context: Context, *, run: str | None, type: str | None, limit: int | None, offset: int
) -> Result:
    kinds = dict.fromkeys(await RUNS.ids(context.store), "run")
    for kind in _SESSIONS:
        kinds |= dict.fromkeys(await context.store.ids(f"{kind}.started"), kind)
    if run is None and not kinds:
        return Result([], "No runs yet.")
    kinds |= dict.fromkeys(await JOBS.ids(context.store), "job")
    if run is None or run == "latest":
        run = await _latest(context)
    id = resolve_id(run, list(kinds), "run", "`ooo status` lists the runs.")
    latest = await context.store.query(
        aggregate_type=kinds[id],
        aggregate_id=id,
        event_type=type,
        newest_first=True,
        limit=limit and limit + offset,
    )
    events = latest[offset:][::-1]
    return Result([event._asdict() for event in events], "\n".join(map(_line, events)))


async def _latest(context: Context) -> str:
    """This project's latest run, or else its latest session."""
    for kind in ("run", *_SESSIONS):
        if id := await anext(ids_in_project(context.store, kind, context.cwd), None):
            return id
    return await find_run(context, "latest", anywhere=True)


def _line(event: StoredEvent) -> str:
    time = datetime.fromisoformat(event.timestamp).astimezone()
    payload = one_line(json.dumps(event.payload, ensure_ascii=False), 110)
    return f"{event.sequence:>4}  {time:%H:%M:%S}  {event.event_type:<19}  {payload}"
