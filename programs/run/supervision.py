"""Watches over a run until it ends, is interrupted or is cancelled, and records which."""

import asyncio
from contextlib import suppress

from ...kernel.context import Context
from ...kernel.errors import OuroborosError
from ...kernel.process.tasks import end_tasks
from ...kernel.runtimes.patience import time_budget
from ...kernel.store.signals import cancel_reason, wait_for_cancel
from ...kernel.tree.events import RunCancelled, RunPaused
from ...kernel.tree.records import RunJournal
from .decide.results import ending, pausing
from .delivery.storage import publish_and_clean
from .services import Services
from .working import work_on


async def supervise(
    context: Context, journal: RunJournal, services: Services, *, plan_only: bool, was_killed: bool
) -> None:
    run = journal.state
    await context.link(session_id=run.id)
    place = "in" if run.options.in_place else "on a copy of"
    context.user.tell(f"{run.id}: {run.options.runtime} works {place} {run.project.folder}")
    limit = services.settings.timeout
    with time_budget(limit) as budget:
        working = asyncio.create_task(
            work_on(context, journal, services, plan_only=plan_only, was_killed=was_killed)
        )
    listening = asyncio.create_task(wait_for_cancel(context.store, run.id))
    interruption = "It was interrupted."
    # Ctrl-C or a signal cancels us. The run is then paused, and the caller hears of that.
    with suppress(asyncio.CancelledError):
        await asyncio.wait([working, listening], timeout=limit, return_when=asyncio.FIRST_COMPLETED)
        interruption = f"The time limit of {limit} s is reached. {budget.recent_outage}".strip()
    with suppress(asyncio.CancelledError):
        await end_tasks([working, listening])
    has_left_attempts = journal.state.agents_at_work > 0
    try:
        if not working.cancelled():
            await _record_ending(journal, working.exception(), plan_only)
        elif (reason := await cancel_reason(context.store, run.id)) is not None:
            await journal.record(RunCancelled(reason=reason))
        else:
            await journal.record(pausing(journal.state, interruption))
    finally:
        if warning := await publish_and_clean(context.home, journal):
            context.user.tell(f"Warning: {warning}")
        if run.options.on_workers and not (journal.state.agents_at_work or journal.is_taken_over):
            from .remote.leaving import clear_remote, leave_workers

            leave = leave_workers if has_left_attempts else clear_remote
            await leave(journal.state, services.settings, context.user)
    await journal.checkpoint()


async def _record_ending(journal: RunJournal, error: BaseException | None, plan_only: bool) -> None:
    if isinstance(error, OuroborosError):
        await journal.record(pausing(journal.state, f"{error.message} {error.hint}".strip()))
    elif error:
        await journal.record(pausing(journal.state, f"It met an error: {error}"))
        raise error
    elif plan_only:
        await journal.record(RunPaused(reason="The plan is made."))
    else:
        await journal.record(ending(journal.state))
