"""`ooo undo`."""

from ....kernel.context import Context, Result
from ....kernel.errors import Refused
from ....kernel.tree.records import RUNS
from ....kernel.workspace.applying import ApplyConflict
from ..delivery.finding import find_run, follow_project, project_run_ids
from ..delivery.folder import holding_folder
from ..delivery.undoing import undo_runs
from ..summary import describe_changes


async def work(context: Context, *, run: str | None) -> Result:
    run_id = await find_run(context, run or "latest")
    if run is None:
        run_id = await _last_applied(context) or run_id
    async with context.store.leases.hold(run_id):
        journal = await RUNS.open(context.store, run_id)
        await follow_project(context, journal)
        async with holding_folder(context, journal.state.project):
            await journal.catch_up()
            if not journal.state.applications:
                raise Refused(f"There is nothing to undo: no work of {run_id} is applied.")
            try:
                paths = await undo_runs(context, [journal.state])
            except ApplyConflict as conflict:
                hint = "Set those changes aside, and undo again."
                raise Refused(conflict.message, hint) from None
    folder = journal.state.project.folder
    text = f"{describe_changes(folder, paths)}\nTo bring the work back: ooo apply {run_id}"
    return Result({"session_id": run_id, "folder": str(folder), "files": paths}, text)


async def _last_applied(context: Context) -> str | None:
    here = {id async for id in project_run_ids(context)}
    for event in await context.store.query(event_type="run.applied", newest_first=True):
        id = event.aggregate_id
        if id in here and (await RUNS.load(context.store, id)).applications:
            return id
    return None
