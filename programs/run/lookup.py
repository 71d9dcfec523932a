"""From what the user typed to a run's id, without importing what folds a run."""

from pathlib import Path

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.store.ids import resolve_id
from ...kernel.workspace.history import ids_in_project

_HINT = "`ooo status` lists the runs."


async def all_run_ids(context: Context) -> list[str]:
    """The same as `RUNS.ids`, newest first."""
    return await context.store.ids("run.started")


async def resolve_run(context: Context, given: str, folder: Path | None = None) -> str:
    """`latest` is this project's, or that of `folder`."""
    every = await all_run_ids(context)
    if given != "latest" or given in every or not every:
        return resolve_id(given, every, "run", _HINT)
    folder = folder or context.cwd
    if latest := await anext(ids_in_project(context.store, "run", folder), None):
        return latest
    raise BadInput(
        f"There is no run yet in {folder}.",
        f"Change into the project's folder, or give an id. {_HINT}",
    )
