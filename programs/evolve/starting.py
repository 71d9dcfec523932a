"""From the arguments of `evolve` or `ralph` to a lineage, which is started if it is new."""

import os
from typing import NamedTuple

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.files import given_path
from ...kernel.seed.differences import differences
from ...kernel.seed.files import save_seed
from ...kernel.seed.model import Seed
from ...kernel.store.ids import new_id
from ...kernel.tree.records import RUNS
from ...kernel.tree.report import observe_run
from ...kernel.tree.run import Run
from ...kernel.workspace.project import locate_project
from ..run.delivery.finding import find_run, follow_project, renamed_project
from ..run.request import read_seed
from ..sessions.flags import Flags
from ..sessions.state import checked_id
from .events import LineageMoved, LineageStarted, UsersSeedChanged
from .generations import Generation
from .state import LINEAGES


class EvolveTarget(NamedTuple):
    """The arguments that say what to evolve."""

    lineage_or_seed: str | None
    lineage_id: str | None
    seed: str | None
    from_run: str | None
    project_dir: str | None
    same_options: bool = False


async def find_or_start_lineage(context: Context, target: EvolveTarget, flags: Flags) -> str:
    name, file = target.lineage_or_seed, target.seed
    if name and os.path.isfile(given_path(context.cwd, name)):  # noqa: PTH113 (never raises)
        name, file = None, name
    seed = read_seed(context, file) if file else None
    id = await _lineage_id(context, name, target.lineage_id, bool(seed or target.from_run))
    if not await LINEAGES.exists(context.store, id):
        await LINEAGES.create(context.store, id, await _start(context, id, flags, seed, target))
        return id
    await _follow_project(context, id)
    if seed:
        await _take_users_seed(context, id, seed)
    return id


async def _lineage_id(
    context: Context, name: str | None, chosen: str | None, can_start: bool
) -> str:
    if chosen or (name and can_start):
        return checked_id(chosen or name or "", "A lineage's id")
    if name:
        return await LINEAGES.resolve(context, name)
    if not can_start:
        raise BadInput("There is nothing to evolve.", "Give a Seed, a lineage, or --from-run RUN.")
    return new_id("lin")


async def _start(
    context: Context, id: str, flags: Flags, seed: Seed | None, target: EvolveTarget
) -> LineageStarted:
    if target.from_run:
        run = await _finished_run(context, target.from_run)
        path = save_seed(run.seed, context.home)
        first = Generation(number=1, seed=run.seed, seed_path=path, run_id=run.id)
        return LineageStarted(
            id=id,
            flags=flags,
            project=run.project,
            users_seed=run.seed,
            pending=first,
            run_options=run.options if target.same_options else None,
        )
    if target.same_options:
        raise BadInput("--same-options needs --from-run.")
    if seed is None:
        raise BadInput(f"There is no lineage `{id}`.", "To start it, give a Seed.")
    project = await locate_project(given_path(context.cwd, target.project_dir or ""), context.home)
    return LineageStarted(id=id, flags=flags, project=project, users_seed=seed)


async def _finished_run(context: Context, given: str) -> Run:
    run = await observe_run(context.store, await find_run(context, given))
    if run.status not in ("completed", "failed"):
        raise BadInput(f"{run.id} is {run.status}. A lineage starts from a run that has finished.")
    return run


async def _follow_project(context: Context, id: str) -> None:
    """If the project was renamed, records its new name. Only the lineage's runs can tell."""
    store = context.store
    lineage = await LINEAGES.load(store, id)
    for each in filter(None, [*lineage.generations, *lineage.set_aside, lineage.pending]):
        run = await RUNS.find(store, each.run_id) if each.run_id else None
        if run is None:
            continue
        if not run.cleaned and await renamed_project(context, run):
            async with RUNS.own(store, run.id) as run_journal:
                await follow_project(context, run_journal)
            run = run_journal.state
        if run.project != lineage.project and run.project.root.is_dir():
            async with LINEAGES.resume(store, id) as journal:
                await journal.record(LineageMoved(project=run.project))
            lineage = journal.state


async def _take_users_seed(context: Context, id: str, seed: Seed) -> None:
    """By handing in a Seed, the user consents to whatever it changes."""
    async with LINEAGES.resume(context.store, id) as journal:
        if differences(journal.state.users_seed, seed):
            await journal.record(UsersSeedChanged(users_seed=seed, is_amended=True))
