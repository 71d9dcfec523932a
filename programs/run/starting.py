"""Starts a run or resumes one, sees it to its end, and reports how it ended."""

from contextlib import AsyncExitStack
from datetime import UTC, datetime

from ...kernel.context import Context, Result
from ...kernel.errors import EXIT_NOT_PASSED, EXIT_OK, EXIT_PAUSED, BadInput, Refused
from ...kernel.store.ids import new_id
from ...kernel.store.signals import SIGNALS, HintSent
from ...kernel.tree.events import RunStarted
from ...kernel.tree.records import RUNS, RunJournal
from ...kernel.tree.report import report_run
from ...kernel.tree.run import Run
from ...kernel.workspace.origin import origin_of
from ...kernel.workspace.placements import names_of, place_run
from ...kernel.workspace.snapshots import take_snapshot
from .decide.results import dropped_guards, resumption
from .delivery.applying import apply_run
from .delivery.clearance import refuse_new_checks_in_place
from .delivery.finding import find_run, follow_project
from .delivery.folder import transactions_of
from .delivery.listeners import heard_by_listeners
from .delivery.safekeeping import end_safekeeping
from .delivery.storage import carry_over, repository_of, work_of
from .options import RunFlags, choose_options
from .request import RunRequest, request_for
from .run_settings import settings_for
from .summary import view_of
from .supervision import supervise
from .views import save_view

_EXIT_CODES = {"completed": EXIT_OK, "paused": EXIT_PAUSED}


async def start_run(
    context: Context, run_id: str, request: RunRequest, flags: RunFlags, after: Run | None = None
) -> Result:
    """`after` is a run whose applied work this one goes on from, without building on the rest."""
    seed, project, mechanical, seed_file = request
    options, services = await choose_options(context, flags, project, earlier=None)
    earlier = await _earlier_run(context, flags, request)
    async with RUNS.own(context.store, run_id) as journal:
        repository = repository_of(context.home, run_id)
        await transactions_of(context).settle_all()
        origin = await origin_of(project)
        base = await take_snapshot(
            project, repository, context.home, seed.artifacts, starts_run=True
        )
        started = RunStarted(
            id=run_id,
            started_at=datetime.now(UTC).isoformat(timespec="seconds"),
            seed=seed,
            seed_file=seed_file,
            project=project,
            mechanical=mechanical,
            project_checks=tuple(mechanical.subjects()),
            options=options,
            origin=origin,
            base=base,
            head=await carry_over(context.home, earlier, repository, base) if earlier else base,
            follows=_last_applied(earlier or after),
            inherited=_passed_in(earlier) if earlier else (),
        )
        if context.store.machine:
            await place_run(context.store, run_id, project.prefix, await names_of(project.root))
        await journal.record(started)
        async with heard_by_listeners(context, journal, is_new=True):
            await supervise(context, journal, services, plan_only=flags.plan_only, was_killed=False)
            return await _conclude(context, journal)


async def start_with_hint(context: Context, run: Run, hint: HintSent, flags: RunFlags) -> Result:
    """A new run of the same Seed, on the folder as it now is."""
    settings = context.settings.with_flags(setup=flags.settings.get("setup"))
    request = await request_for(context, settings, run.seed, str(run.project.folder))
    await SIGNALS.append(context.store, run_id := new_id("run"), hint)
    return await start_run(context, run_id, request._replace(seed_file=run.seed_file), flags, run)


async def _earlier_run(context: Context, flags: RunFlags, request: RunRequest) -> Run | None:
    if not flags.build_on:
        return None
    earlier = await RUNS.load(context.store, await find_run(context, flags.build_on))
    if earlier.project != request.project or flags.in_place:
        raise BadInput(f"--build-on needs a copy of the same project, {earlier.project.folder}.")
    return earlier


def _last_applied(run: Run | None) -> str | None:
    return run and (run.id if run.applied else run.follows)


def _passed_in(run: Run) -> tuple[str, ...]:
    return tuple(each.description for each in report_run(run).criteria if each.status == "passed")


async def resume_run(context: Context, run_id: str, flags: RunFlags) -> Result:
    async with RUNS.own(context.store, run_id) as journal, AsyncExitStack() as stack:
        await follow_project(context, journal)
        await stack.enter_async_context(heard_by_listeners(context, journal))
        run = journal.state
        if run.status == "cancelled":
            hint = f"`ooo apply {run_id}` takes what had landed."
            raise Refused(f"{run_id} was cancelled.", hint)
        if run.status != "completed":
            journal.require_originals()
            work_of(context.home, run)  # Refuses a run that was cleaned up.
            options, services = await choose_options(context, flags, run.project, run.options)
            checks = context.extensions(run.project.folder).in_role("check")
            refuse_new_checks_in_place(run, checks)
            if run.options.on_workers and run.agents_at_work and not options.on_workers:
                from .remote.leaving import leave_workers

                settings = settings_for(context, run.options, run.options.flags)
                await leave_workers(run, settings, context.user)
            dropped = dropped_guards(run, [each.line for each in checks])
            await journal.record(resumption(run, options), *dropped)
            was_killed = run.status == "running"
            await supervise(
                context, journal, services, plan_only=flags.plan_only, was_killed=was_killed
            )
        return await _conclude(context, journal, hold_back=flags.no_apply)


async def _conclude(context: Context, journal: RunJournal, hold_back: bool = False) -> Result:
    run = journal.state
    exit_code = _EXIT_CODES.get(run.status, EXIT_NOT_PASSED)
    is_wanted = run.options.apply and not hold_back and run.applied != run.head
    if run.status == "completed" and is_wanted:
        try:
            await apply_run(context, journal, is_asked=False)
        except Refused as refusal:
            context.user.tell(f"{refusal.message}\n{refusal.hint}".strip())
            exit_code = EXIT_NOT_PASSED
    if journal.state.applications or run.status == "cancelled":
        await end_safekeeping(context, journal.state)
    view = await view_of(journal.state, context.home, journal.sequence)
    await save_view(context, view)
    return Result(view.data, view.text, exit_code)
