"""`ooo status`. For runs that have stopped it reads saved views, and imports no fold."""

from datetime import datetime

from ...kernel.context import Context, Result
from ...kernel.home import is_no_project
from ...kernel.store import Stream
from ...kernel.workspace.transaction.plan import open_transactions
from ..run.lookup import all_run_ids, resolve_run
from ..run.views import RunView, load_view

LISTED_BY_DEFAULT = 10


async def execution(
    context: Context, *, run: str | None, watch: bool, view: str, cursor: int | None
) -> Result:
    if run and (other := await _other_session(context, run)):
        return other
    if run is None and not watch:
        return await executions(context, limit=LISTED_BY_DEFAULT, all=False)
    run_id = await _run_to_show(context, run or "latest")
    if watch:
        from .folding import watch_run

        await watch_run(context, run_id)
    shown = await _view(context, run_id)
    data = shown.data
    if cursor is not None:
        data = data | {"cursor": shown.sequence, "changed": shown.sequence > cursor, "view": view}
    return Result(data, f"{shown.heading}\n\n{shown.text}" if view == "tree" else _line(shown))


async def executions(context: Context, *, limit: int, all: bool) -> Result:
    ids = (await all_run_ids(context))[: None if all else limit]
    views = [await _view(context, id) for id in ids]
    text = "\n".join(map(_line, views)) or 'No runs yet. Start one: ooo auto "your goal"'
    return Result([each.data for each in views], text)


async def _other_session(context: Context, id: str) -> Result | None:
    if await context.store.last(Stream("auto", id)):
        return await context.call("auto", "goal", resume=id, status=True)
    if await context.store.last(Stream("interview", id)):
        return await context.call("interview", "show", session_id=id)
    if await context.store.last(Stream("lineage", id)):
        return await context.call("lineage", "status", lineage=id)
    return None


async def _run_to_show(context: Context, given: str) -> str:
    if open_transactions(context.home.transactions):
        from ..run.delivery.folder import transactions_of

        await transactions_of(context).settle_all()
    # Desktop hosts start our server in the home folder, where no run belongs to the project.
    if given == "latest" and is_no_project(context.cwd):
        given = next(iter(await all_run_ids(context)), given)
    return await resolve_run(context, given)


async def _view(context: Context, run_id: str) -> RunView:
    if view := await load_view(context, run_id):
        return view
    from .folding import fold_view

    return await fold_view(context, run_id)


def _line(view: RunView) -> str:
    started = datetime.fromisoformat(view.started_at).astimezone()
    return f"{view.run_id}  {started:%Y-%m-%d %H:%M}  {view.standing}"
