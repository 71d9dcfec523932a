"""`ooo cancel`."""

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput, Refused
from ....kernel.store.signals import SIGNALS, CancelRequested
from ....kernel.text import listed
from ....kernel.tree.events import RunCancelled
from ....kernel.tree.records import RUNS
from ....kernel.tree.report import observe_run
from ....kernel.workspace.placements import other_machine_of, own_run_ids
from ..delivery.finding import find_run, project_run_ids
from ..delivery.listeners import heard_by_listeners
from ..delivery.safekeeping import end_safekeeping
from ..delivery.storage import publish_and_clean

CANCEL_TIMEOUT_SECONDS = 30
_UNFINISHED = ("running", "paused")


async def execution(context: Context, *, run: str | None, all: bool, reason: str) -> Result:
    # Another machine's run is cancelled only by its id.
    named = run and await find_run(context, run, anywhere=run != "latest")
    ids = [named] if named else await _runs_meant(context, all)
    data: dict[str, object] = {"cancelled": ids}
    if len(ids) == 1:
        before = await observe_run(context.store, ids[0])
        data |= {"execution_id": ids[0], "previous_status": before.status}
        data |= {"new_status": "cancelled", "reason": reason}
    for run_id in ids:
        await _cancel(context, run_id, reason)
    text = "\n".join(f"{run_id} cancelled." for run_id in ids) or "No run is running or paused."
    return Result(data, text)


async def _runs_meant(context: Context, every: bool) -> list[str]:
    ids = (
        await own_run_ids(context.store) if every else [id async for id in project_run_ids(context)]
    )
    runs = [await RUNS.load(context.store, id) for id in ids]
    unfinished = [run.id for run in runs if run.status in _UNFINISHED]
    running = [id for id in unfinished if await context.store.leases.is_held(id)]
    if every or not unfinished:
        return unfinished
    if not running and unfinished[0] == ids[0]:
        return ids[:1]
    if len(running) != 1:
        raise BadInput(f"Name the run to cancel: {listed(unfinished)}.", "Or pass --all.")
    return running


async def _cancel(context: Context, run_id: str, reason: str) -> None:
    if (await RUNS.load(context.store, run_id)).status in _UNFINISHED:
        await SIGNALS.append(context.store, run_id, CancelRequested(reason=reason))
    # A live owner cancels the run and releases it. If there is no owner, we cancel it here.
    async with RUNS.own(context.store, run_id, CANCEL_TIMEOUT_SECONDS) as journal:
        if journal.state.status in _UNFINISHED:
            async with heard_by_listeners(context, journal):
                await journal.record(RunCancelled(reason=reason))
            is_here = not await other_machine_of(context.store, run_id)
            if (run := journal.state).options.on_workers:
                from ..remote.leaving import leave_workers

                # Another machine's record must not choose the server that gets our API key.
                flags = run.options.flags if is_here else {}
                await leave_workers(run, context.settings.with_flags(**flags), context.user)
            await end_safekeeping(context, run)
            if is_here and (warning := await publish_and_clean(context.home, journal)):
                context.user.tell(f"Warning: {warning}")
        if journal.state.status != "cancelled":
            raise Refused(f"{run_id} has already ended: it is {journal.state.status}.")
