"""Takes the work of later generations back out of the user's folder."""

from contextlib import AsyncExitStack

from ....kernel.context import Context
from ....kernel.errors import Refused
from ....kernel.tree.events import RunApplied, RunUndone
from ....kernel.tree.records import RUNS
from ....kernel.tree.run import Application, Run
from ....kernel.workspace.applying import ApplyConflict
from ...run.delivery.clearance import NotCleared
from ...run.delivery.finding import follow_project
from ...run.delivery.folder import holding_folder
from ...run.delivery.undoing import undo_runs
from ..state import Lineage


async def take_back(context: Context, lineage: Lineage, generation: int) -> list[str]:
    """Returns the paths changed. No work is applied that was not in the folder already."""
    later = await _applied_after(context, lineage, generation)
    if not later:
        return []
    wanted = lineage.but(generations=lineage.generations[:generation]).last_run
    async with AsyncExitStack() as stack:
        for id in filter(None, [*(run.id for run in later), wanted]):
            journal = await stack.enter_async_context(RUNS.own(context.store, id))
            await follow_project(context, journal)
        project = (await RUNS.load(context.store, later[0].id)).project
        await stack.enter_async_context(holding_folder(context, project))
        later = await _applied_after(context, lineage, generation)
        kept = await RUNS.load(context.store, wanted) if wanted else None
        # Work that the user has undone must not come back without their asking.
        was_undone = await context.store.query(aggregate_id=wanted, event_type=RunUndone.TYPE)
        keeping = kept if kept and may_stay(kept) and not was_undone else None
        try:
            return await undo_runs(context, later, keeping) if later else []
        except ApplyConflict as conflict:
            hint = "Set those changes aside, or rewind the Seed alone with --no-apply."
            raise Refused(conflict.message, hint) from None
        except NotCleared as refusal:
            message = f"Nothing was changed. Of generation {generation}: {refusal.message}"
            hint = "Rewind the Seed alone with --no-apply. `ooo undo` takes the later work out."
            raise Refused(message, f"{refusal.hint}\n{hint}".strip()) from None


def may_stay(run: Run) -> bool:
    """Whether it has work that a later run brought into the folder, all of which had passed."""
    if run.cleaned or run.head in (run.base, run.applied) or run.offered != run.head:
        return False
    tops = (node for node in run.tree.nodes.values() if node.decides_the_run)
    at_stake = (node for node in tops if node.stage == "landed" or node.criterion.invariant)
    return all(n.verdict and n.verdict.status in ("passed", "preexisting") for n in at_stake)


async def _applied_after(context: Context, lineage: Lineage, generation: int) -> list[Run]:
    """The runs to undo, in the order in which they were last applied."""
    set_aside = {each.run_id for each in lineage.set_aside} - {lineage.in_folder}
    later = (*lineage.set_aside, *lineage.generations[generation:], lineage.pending)
    found: list[tuple[int, Run]] = []
    for id in {each.run_id for each in later if each and each.run_id}:
        if (run := await RUNS.find(context.store, id)) is None:
            continue
        # In release 0.1.0, a rewind recorded its changes in the lineage alone, not in the runs.
        if id in set_aside and all(each.is_inferred for each in run.applications):
            continue
        events = await context.store.replay(RUNS.stream(id))
        if id == lineage.in_folder and not any(e.event_type == RunApplied.TYPE for e in events):
            run = run.but(applications=(Application(before=run.base, after=run.head),))
        if run.applications:
            applied = [e.position for e in events if e.event_type == RunApplied.TYPE]
            found.append((max(applied, default=events[0].position), run))
    return [run for _, run in sorted(found, key=lambda pair: pair[0])]
