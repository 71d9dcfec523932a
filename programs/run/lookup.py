"""From what the user typed to a run's id, without importing what folds a run."""

from pathlib import Path

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.store.ids import resolve_id
from ...kernel.workspace.history import ids_in_project
from ...kernel.workspace.placements import project_runs_elsewhere, require_here

_HINT = "`ooo status` lists the runs."


async def all_run_ids(context: Context) -> list[str]:
    """The same as `RUNS.ids`, newest first."""
    return await context.store.ids("run.started")


async def resolve_run(
    context: Context, given: str, folder: Path | None = None, *, anywhere: bool = False
) -> str:
    """`latest` is this project's, or that of `folder`.

    Another machine's run is refused, unless the caller can use one from `anywhere`. It is then
    `latest` only if this machine has none.
    """
    store, every = context.store, await all_run_ids(context)
    if given != "latest" or given in every or not every:
        id = resolve_id(given, every, "run", _HINT)
    else:
        id = await _latest(context, folder or context.cwd)
    if not anywhere:
        await require_here(store, id)
    return id


async def _latest(context: Context, folder: Path) -> str:
    if latest := await anext(ids_in_project(context.store, "run", folder), None):
        return latest
    if elsewhere := await project_runs_elsewhere(context.store, folder):
        return elsewhere[0]
    raise BadInput(
        f"There is no run yet in {folder}.",
        f"Change into the project's folder, or give an id. {_HINT}",
    )
