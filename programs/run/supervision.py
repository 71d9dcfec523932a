"""Watches over a run until it ends, is interrupted or is cancelled, and records which."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress

from ...kernel.context import Context
from ...kernel.errors import OuroborosError
from ...kernel.process.tasks import end_tasks
from ...kernel.store.signals import cancel_reason, wait_for_cancel
from ...kernel.tree.records import RunJournal
from ...kernel.tree.run import Run
from ...kernel.workspace.in_place import InPlace
from .brief import protected_paths
from .delivery.folder import holding_folder, transactions_of
from .delivery.screening import screen
from .delivery.storage import put_away
from .engine import drive
from .planning import prepare
from .watchdog import Watchdog
from .workbench import Workbench, equipped


async def supervise(
    context: Context, journal: RunJournal, *, plan_only: bool, was_killed: bool
) -> None:
    run = journal.state
    await context.link(session_id=run.id)
    place = "in" if run.options.in_place else "on a copy of"
    context.user.tell(f"{run.id}: {run.options.runtime} works {place} {run.project.folder}")
    watchdog = Watchdog()

    async def work() -> str:
        async with (
            equipped(context, journal, watchdog) as bench,
            _holding_folder(context, bench, was_killed),
        ):
            await prepare(bench)
            if plan_only:
                return "The plan is made."
            await drive(bench)
            repository = bench.evaluator.trees.repository
            await screen(context.store, repository, journal, bench.evaluator.check)
        return ""

    working = asyncio.create_task(work())
    listening = asyncio.create_task(wait_for_cancel(context.store, run.id))
    limit = context.settings.with_flags(**run.options.flags).timeout
    interruption = "It was interrupted."
    # Ctrl-C or a signal cancels us. The run is then paused, and the caller hears of that.
    with suppress(asyncio.CancelledError):
        await asyncio.wait([working, listening], timeout=limit, return_when=asyncio.FIRST_COMPLETED)
        interruption = f"The time limit of {limit} s is reached."
    with suppress(asyncio.CancelledError):
        await end_tasks([working, listening])
    try:
        if working.cancelled() and (why := await cancel_reason(context.store, run.id)) is not None:
            await journal.record("run.cancelled", reason=why)
        else:
            await _record_ending(journal, working, interruption)
    finally:
        if warning := await put_away(context.home, journal):
            context.user.tell(f"Warning: {warning}")
    await journal.checkpoint()


@asynccontextmanager
async def _holding_folder(
    context: Context, bench: Workbench, was_killed: bool
) -> AsyncGenerator[None]:
    """In place, take the folder as it now is, and however the run ends leave what has landed."""
    folder, run = bench.checkouts, bench.run
    if not isinstance(folder, InPlace):
        yield
        return
    async with holding_folder(context, run.project, wait=False):
        # After a kill, an agent's or a check's leftovers may be among the changes.
        overlays = [f.path for n in run.tree.nodes.values() if n.check for f in n.check.files]
        guarded = [*protected_paths(run, (), ()), *overlays] if was_killed else []
        head = await folder.take_over(
            run.head, context.home.path, guarded, transactions_of(context)
        )
        if head != run.head:
            await bench.journal.record("run.adopted", head=head)
        try:
            yield
        finally:
            commit = bench.run.offered
            set_aside = await folder.hand_back(commit)
            await bench.journal.record("run.applied", commit=commit, paths=[], set_aside=set_aside)


async def _record_ending(
    journal: RunJournal, working: asyncio.Task[str], interruption: str
) -> None:
    if working.cancelled():
        await journal.record("run.paused", reason=interruption)
    elif isinstance(error := working.exception(), OuroborosError):
        await journal.record("run.paused", reason=f"{error.message} {error.hint}".strip())
    elif error:
        await journal.record("run.paused", reason=f"It met an error: {error}")
        raise error
    elif reason := working.result():
        await journal.record("run.paused", reason=reason)
    else:
        await journal.record("run.completed" if _all_passed(journal.state) else "run.failed")


def _all_passed(run: Run) -> bool:
    verdicts = [node.verdict for node in run.tree.nodes.values() if node.decides_the_run]
    return all(
        verdict and verdict.status in ("passed", "preexisting") and verdict.commit == run.head
        for verdict in verdicts
    )
