"""`ooo run`: starts a run or resumes one, and reports how it ended."""

import re
from datetime import UTC, datetime

from ...kernel.context import Context, Result
from ...kernel.errors import EXIT_NOT_PASSED, EXIT_OK, EXIT_PAUSED, BadInput, Refused
from ...kernel.files import given_path
from ...kernel.seed.differences import differences
from ...kernel.settings import Value
from ...kernel.store.ids import new_id
from ...kernel.tree.events import RunStarted
from ...kernel.tree.records import RUNS, RunJournal
from ...kernel.tree.report import report_run
from ...kernel.tree.run import Run
from ...kernel.workspace.origin import origin_of
from ...kernel.workspace.snapshots import take_snapshot
from ..sessions.flags import given_flags
from .decide.results import resumption
from .delivery.applying import apply_run
from .delivery.finding import find_run, follow_project
from .delivery.folder import transactions_of
from .delivery.storage import carry_over, repository_of, work_of
from .options import RunFlags, choose_options
from .request import RunRequest, read_request, read_seed
from .summary import view_of
from .supervision import supervise
from .views import save_view

_EXIT_CODES = {"completed": EXIT_OK, "paused": EXIT_PAUSED}


async def workflow(
    context: Context,
    *,
    seed: str | None,
    resume: str | None,
    session_id: str | None,
    project_dir: str | None,
    dry_run: bool,
    yes: bool,
    build_on: str | None,
    in_place: bool,
    no_apply: bool,
    plan_only: bool,
    consensus: bool,
    sequential: bool,
    no_qa: bool,
    **options: Value,
) -> Result:
    settings = given_flags(options)
    settings |= {"jobs": 1} if sequential else {}
    settings |= {"stage2_enabled": False} if no_qa else {}
    flags = RunFlags(settings, build_on, in_place, no_apply, plan_only, consensus)
    if session_id and not re.fullmatch(r"[A-Za-z0-9][\w-]{2,63}", session_id, re.ASCII):
        raise BadInput("A session id is 3 to 64 letters, digits, `_` and `-`.")
    if resume or (session_id and await RUNS.exists(context.store, session_id)):
        if dry_run:
            raise BadInput("--dry-run shows a new run.", "`ooo status RUN` shows an existing one.")
        folder = given_path(context.cwd, project_dir or "")
        run_id = await find_run(context, resume or session_id or "", folder)
        if seed:
            await _require_same_seed(context, run_id, seed)
        return await _resume(context, run_id, flags)
    if seed is None:
        hint = 'Give one: ooo run seed.yaml. Or have one written: ooo auto "your goal".'
        raise BadInput("There is no Seed to run.", hint)
    with_setup = context.settings.with_flags(setup=options["setup"])
    request = await read_request(context, with_setup, seed, project_dir)
    if dry_run:
        return await request.dry_run(context, with_setup, in_place)
    if not yes:
        await request.confirm_if_foreign(context.user)
    return await _start(context, session_id or new_id("run"), request, flags)


async def _require_same_seed(context: Context, run_id: str, seed_file: str) -> None:
    run = await RUNS.load(context.store, run_id)
    if differences(run.seed, read_seed(context, seed_file)):
        hint = "To run this one, give it a new session id. To resume, leave the Seed out."
        raise BadInput(f"{run_id} has another Seed.", hint)


async def _start(context: Context, run_id: str, request: RunRequest, flags: RunFlags) -> Result:
    seed, project, mechanical, seed_file = request
    options, services = choose_options(context, flags, project, earlier=None)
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
            inherited=_passed_in(earlier) if earlier else (),
        )
        await journal.record(started)
        await supervise(context, journal, services, plan_only=flags.plan_only, was_killed=False)
        return await _conclude(context, journal)


async def _earlier_run(context: Context, flags: RunFlags, request: RunRequest) -> Run | None:
    if not flags.build_on:
        return None
    earlier = await RUNS.load(context.store, await find_run(context, flags.build_on))
    if earlier.project != request.project or flags.in_place:
        raise BadInput(f"--build-on needs a copy of the same project, {earlier.project.folder}.")
    return earlier


def _passed_in(run: Run) -> tuple[str, ...]:
    return tuple(each.description for each in report_run(run).criteria if each.status == "passed")


async def _resume(context: Context, run_id: str, flags: RunFlags) -> Result:
    async with RUNS.own(context.store, run_id) as journal:
        await follow_project(context, journal)
        run = journal.state
        if run.status == "cancelled":
            hint = f"`ooo apply {run_id}` takes what had landed."
            raise Refused(f"{run_id} was cancelled.", hint)
        if run.status != "completed":
            journal.require_originals()
            work_of(context.home, run)  # Refuses a run that was cleaned up.
            options, services = choose_options(context, flags, run.project, run.options)
            await journal.record(resumption(run, options))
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
    view = view_of(journal.state, context.home, journal.sequence)
    await save_view(context, view)
    return Result(view.data, view.text, exit_code)
