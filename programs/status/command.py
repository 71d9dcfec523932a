"""`ooo status`. For runs that have stopped it reads saved views, and imports no fold."""

from datetime import datetime

from ...kernel.context import Context, Result
from ...kernel.errors import BadInput
from ...kernel.home import is_no_project
from ...kernel.store import Stream
from ...kernel.text import one_line
from ...kernel.workspace.history import ids_in_project
from ...kernel.workspace.placements import other_machine_of, project_runs_elsewhere
from ..run.lookup import all_run_ids
from ..run.views import RunView, load_view
from .choosing import run_to_show

LISTED_BY_DEFAULT = 10


async def execution(
    context: Context, *, run: str | None, all: bool, watch: bool, view: str, cursor: int | None
) -> Result:
    if all and (run or watch):
        raise BadInput("--all lists the runs of every project, and takes neither RUN nor --watch.")
    if run and (other := await _other_session(context, run)):
        return other
    if run is None and not watch:
        return await executions(context, limit=LISTED_BY_DEFAULT, all=all)
    run_id = await run_to_show(context, run or "latest")
    if watch:
        from .folding import watch_run

        await watch_run(context, run_id)
    shown = await _view(context, run_id)
    data = shown.data
    if cursor is not None:
        data = data | {"cursor": shown.sequence, "changed": shown.sequence > cursor, "view": view}
    return Result(data, f"{shown.heading}\n\n{shown.text}" if view == "tree" else _line(shown))


async def executions(context: Context, *, limit: int, all: bool) -> Result:
    is_everywhere = all or is_no_project(context.cwd)
    if is_everywhere:
        ids = (await all_run_ids(context))[: None if all else limit]
    else:
        ids = await _latest_in_project(context, limit)
    views = [await _view(context, id) for id in ids]
    lines = _by_project(views) if is_everywhere else list(map(_line, views))
    return Result([each.data for each in views], "\n".join(lines) or await _no_runs(context))


async def _latest_in_project(context: Context, limit: int) -> list[str]:
    ids: list[str] = []
    async for id in ids_in_project(context.store, "run", context.cwd):
        ids.append(id)
        if len(ids) == limit:
            break
    if elsewhere := await project_runs_elsewhere(context.store, context.cwd):
        wanted = {*ids, *elsewhere}
        return [id for id in await all_run_ids(context) if id in wanted][:limit]
    return ids


def _by_project(views: list[RunView]) -> list[str]:
    projects: dict[str, list[str]] = {}
    for view in views:
        projects.setdefault(view.data["project_dir"], []).append(f"  {_line(view)}")
    return [line for folder, runs in projects.items() for line in (one_line(folder), *runs)]


async def _no_runs(context: Context) -> str:
    if await context.store.query(event_type="run.started", limit=1):
        return "No runs in this project yet. `ooo status --all` lists those of the others."
    return 'No runs yet. Start one: ooo auto "your goal"'


async def _other_session(context: Context, id: str) -> Result | None:
    if await context.store.last(Stream("auto", id)):
        return await context.call("auto", "goal", resume=id, status=True)
    if await context.store.last(Stream("interview", id)):
        return await context.call("interview", "show", session_id=id)
    if await context.store.last(Stream("lineage", id)):
        return await context.call("lineage", "status", lineage=id)
    return None


async def _view(context: Context, run_id: str) -> RunView:
    if (view := await load_view(context, run_id)) is None:
        from .folding import fold_view

        view = await fold_view(context, run_id)
    if not (machine := await other_machine_of(context.store, run_id)):
        return view
    return view._replace(
        data=view.data | {"machine": machine},
        standing=f"{view.standing}  (on {one_line(machine)})",
        text=f"{view.text}\nIts files are on {one_line(machine)}, not on this machine.",
        heading=f"{view.heading}, on the machine {one_line(machine)}",
    )


def _line(view: RunView) -> str:
    started = datetime.fromisoformat(view.started_at).astimezone()
    return f"{view.run_id}  {started:%Y-%m-%d %H:%M}  {view.standing}"
