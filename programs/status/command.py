"""`ooo status`."""

import asyncio
from datetime import datetime

from ...kernel.context import Context, Result
from ...kernel.store import Stream
from ...kernel.text import one_line
from ...kernel.tree.records import RUNS
from ...kernel.tree.report import RunReport, observe_run, report_run
from ...kernel.workspace.project import is_no_project
from ..run.board import Board
from ..run.delivery.finding import find_run
from ..run.summary import describe_run

LISTED_BY_DEFAULT = 10
WATCH_SECONDS = 0.2


async def execution(
    context: Context, *, run: str | None, watch: bool, view: str, cursor: int | None
) -> Result:
    if run and (other := await _other_session(context, run)):
        return other
    if run is None and not watch:
        return await executions(context, limit=LISTED_BY_DEFAULT, all=False)
    run_id = await _run_to_show(context, run or "latest")
    if watch:
        await _watch(context, run_id)
    # Read first, so that the cursor never claims more than the report shows.
    last = await context.store.last(Stream("run", run_id))
    state = await observe_run(context.store, context.home, run_id)
    report = report_run(state)
    data = report.to_json()
    if cursor is not None and last:
        data |= {"cursor": last.sequence, "changed": last.sequence > cursor, "view": view}
    if view != "tree":
        return Result(data, _summary(report))
    heading = f"Goal: {one_line(state.seed.goal)}\nProject: {state.project.folder}"
    return Result(data, f"{heading}\n\n{describe_run(state, context.home)}")


async def _other_session(context: Context, id: str) -> Result | None:
    if await context.store.last(Stream("auto", id)):
        return await context.call("auto", "goal", resume=id, status=True)
    if await context.store.last(Stream("interview", id)):
        return await context.call("interview", "show", session_id=id)
    if await context.store.last(Stream("lineage", id)):
        return await context.call("lineage", "status", lineage=id)
    return None


async def _watch(context: Context, run_id: str) -> None:
    journal = await RUNS.open(context.store, run_id)
    board = Board(context.user, journal.state)
    while await context.store.leases.is_held(run_id):
        await asyncio.sleep(WATCH_SECONDS)
        await journal.catch_up()
        board.update(journal.state)


async def executions(context: Context, *, limit: int, all: bool) -> Result:
    ids = (await RUNS.ids(context.store))[: None if all else limit]
    reports = [report_run(await observe_run(context.store, context.home, id)) for id in ids]
    text = "\n".join(map(_summary, reports))
    return Result(
        [each.to_json() for each in reports], text or 'No runs yet. Start one: ooo auto "your goal"'
    )


def _summary(report: RunReport) -> str:
    passed = f"{report.progress.passed}/{report.progress.total} passed"
    started = datetime.fromisoformat(report.started_at).astimezone()
    return (
        f"{report.session_id}  {started:%Y-%m-%d %H:%M}  {report.status:<9}  "
        f"{passed:>12}  {one_line(report.goal, 50)}"
    )


async def _run_to_show(context: Context, given: str) -> str:
    """Desktop hosts start our server in the home folder, and name the project in each call."""
    if given == "latest" and is_no_project(context.cwd):
        given = next(iter(await RUNS.ids(context.store)), given)
    return await find_run(context, given)
