"""From the arguments of `evolve` or `ralph` to a lineage, which is started if need be."""

import os
from typing import Any

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.files import given_path
from ...kernel.seed.differences import differences
from ...kernel.seed.files import save_seed
from ...kernel.seed.model import Seed
from ...kernel.store import Stream
from ...kernel.store.ids import new_id
from ...kernel.tree.records import RUNS
from ...kernel.tree.report import observe_run
from ...kernel.tree.run import Run
from ...kernel.workspace.project import locate_project
from ..run.delivery.finding import find_run, follow_project, renamed_project
from ..run.request import read_seed
from ..sessions import (
    begin_session,
    checked_id,
    find_session,
    given_flags,
    has_session,
    holding_session,
    load_session,
)
from .state import Lineage


async def lineage_for(context: Context, target: str | None, options: dict[str, Any]) -> str:
    file = options["seed"]
    if target and os.path.isfile(given_path(context.cwd, target)):  # noqa: PTH113 (never raises)
        target, file = None, target
    seed = read_seed(context, file) if file else None
    id = await _lineage_id(context, target, options["lineage_id"], seed or options["from_run"])
    if not await has_session(context.store, Lineage, id):
        await _begin(context, id, seed, options)
        return id
    await _follow_project(context, id)
    if seed:
        await _take_users_seed(context, id, seed)
    return id


async def _follow_project(context: Context, id: str) -> None:
    """A lineage knows by its runs whether its project has been renamed."""
    lineage = await load_session(context.store, Lineage, id)
    for each in filter(None, [*lineage.generations, *lineage.set_aside, lineage.pending]):
        if not each.run_id or not await context.store.last(Stream("run", each.run_id)):
            continue
        run = await RUNS.open(context.store, each.run_id)
        if not run.state.cleaned and await renamed_project(context, run.state):
            async with context.store.leases.hold(each.run_id):
                await run.catch_up()
                await follow_project(context, run)
        if run.state.project != lineage.project and run.state.project.root.is_dir():
            async with holding_session(context, Lineage, id, {}) as journal:
                await journal.record("lineage.moved", project=run.state.project)
                lineage = journal.state


async def _lineage_id(
    context: Context, given: str | None, chosen: str | None, start: object
) -> str:
    if chosen or (given and start):
        return checked_id(chosen or given or "", "A lineage's id")
    if given:
        return await find_session(context, Lineage, given)
    if not start:
        raise BadInput("There is nothing to evolve.", "Give a Seed, a lineage, or --from-run RUN.")
    return new_id("lin")


async def _begin(context: Context, id: str, seed: Seed | None, options: dict[str, Any]) -> None:
    fields: dict[str, Any]
    if options["from_run"]:
        run = await _finished_run(context, options["from_run"])
        path = save_seed(run.seed, context.home)
        first = {"number": 1, "seed": run.seed, "seed_path": path, "run_id": run.id}
        fields = {"project": run.project, "users_seed": run.seed, "pending": first}
    elif seed:
        folder = given_path(context.cwd, options["project_dir"] or "")
        fields = {"project": await locate_project(folder, context.home), "users_seed": seed}
    else:
        raise BadInput(f"There is no lineage `{id}`.", "To start it, give a Seed.")
    await begin_session(context.store, Lineage, id, given_flags(options), **fields)


async def _finished_run(context: Context, given: str) -> Run:
    run = await observe_run(context.store, context.home, await find_run(context, given))
    if run.status not in ("completed", "failed"):
        raise BadInput(f"{run.id} is {run.status}. A lineage starts from a run that has finished.")
    return run


async def _take_users_seed(context: Context, id: str, seed: Seed) -> None:
    """A Seed that the user hands in is their consent to whatever it changes."""
    async with holding_session(context, Lineage, id, {}) as journal:
        if differences(journal.state.users_seed, seed):
            await journal.record("lineage.amended", users_seed=seed, pending=None, is_amended=True)
