"""`ooo auto`: from a goal through `interview` and `seed` to `run`."""

import asyncio
from dataclasses import replace

from ...kernel.context import Context, Result
from ...kernel.errors import BadInput
from ...kernel.extensions import offering
from ...kernel.files import given_path
from ...kernel.runtimes.factory import create_agent_runtime
from ...kernel.runtimes.model import create_model
from ...kernel.runtimes.patience import time_budget
from ...kernel.settings import Value
from ...kernel.store.ids import new_id
from ...kernel.tree.records import RUNS
from ...kernel.workspace.project import locate_project
from ..interview.conversation import read_goal
from ..run.crew import find_workers
from ..run.delivery.clearance import refuse_in_place
from ..run.delivery.finding import find_run
from ..run.options import require_branch_for_commits, require_model_for_tier, require_valid_id
from ..sessions.flags import RUN_FLAGS, Flags, given_flags
from ..sessions.stopping import Stopped, until_stopped
from .by_hand import passed_by_hand
from .events import AutoEnded, AutoStarted, RunChoices, RunChosen
from .pipeline import Halt, Pipeline
from .report import auto_json, describe_auto
from .rules import shown_session
from .state import AUTO_SESSIONS


async def goal(
    context: Context,
    *,
    goal: str | None,
    resume: str | None,
    answer: str | None,
    brief: str | None,
    project_dir: str | None,
    skip_run: bool,
    show_ledger: bool,
    status: bool,
    yes: bool,
    max_repair_rounds: int,
    dry_run: bool,
    plan_only: bool,
    sequential: bool,
    in_place: bool,
    keep_seed: bool,
    **options: Value,
) -> Result:
    flags = given_flags(options)
    flags |= {"jobs": 1} if sequential else {}
    flags |= {"worktree_policy": "current"} if in_place else {}
    flags |= {"keep_seed": True} if keep_seed else {}
    chosen = {name: options[name] for name in RunChoices.model_fields if options[name]}
    skip_run = skip_run or dry_run
    is_new = goal is not None or brief is not None
    if is_new and (resume or status or answer):
        hint = "--resume, --answer and --status are for a session that has its goal."
        raise BadInput("A goal starts a new session.", hint)
    if status or (show_ledger and not (is_new or resume)):
        return await _status(context, resume or "latest", show_ledger)
    if resume:
        id = await AUTO_SESSIONS.resolve(context, resume)
        await _require_same_workplace(context, id, flags)
        await _require_same_generations(context, id, flags | chosen, plan_only)
    else:
        await _require_possible(context, flags, RunChoices.model_validate(chosen))
        id = await _begin(context, flags, goal, brief, project_dir, skip_run)
    async with AUTO_SESSIONS.resume(context.store, id, flags) as journal:
        if answer and journal.state.run_id:
            raise BadInput(f"{id} is past its questions.", "`ooo seed amend` changes its Seed.")
        if skip_run and journal.state.run_id:
            raise BadInput(f"{id} has begun its run.", "To look without going on, add --status.")
        if chosen:
            await journal.record(RunChosen(choices=journal.state.choices.but(**chosen)))
        await context.link(auto_session_id=id)
        pipeline = Pipeline(
            context,
            journal,
            answer,
            skip_run,
            show_ledger,
            yes,
            max_repair_rounds,
            dry_run,
            plan_only,
        )
        halt = await _advance_in_time(context, pipeline)
        await journal.record(AutoEnded(status=halt.status, blocker=halt.blocker))
    return Result({**halt.extra_json, **auto_json(journal.state)}, halt.text, halt.exit_code)


async def _advance_in_time(context: Context, pipeline: Pipeline) -> Halt:
    seconds = pipeline.session.settings(context).timeout
    async with asyncio.timeout(seconds) as limit:
        resume_command = f"ooo auto --resume {pipeline.session.id}"
        with time_budget(seconds):
            halt = await until_stopped(context.user, pipeline.advance(), resume_command)
    if isinstance(halt, Stopped):
        halt = Halt.of(halt, halt.text)
    if not limit.expired():
        return halt
    reason = f"The time limit of {seconds} s is reached."
    context.user.tell(reason)
    return replace(halt, blocker=reason, extra_json={**halt.extra_json, "reason": reason})


async def _begin(
    context: Context,
    flags: Flags,
    goal: str | None,
    brief_file: str | None,
    project_dir: str | None,
    skip_run: bool,
) -> str:
    goal, brief = read_goal(context.cwd, goal, brief_file, 'ooo auto "a todo list in Python"')
    project = await locate_project(given_path(context.cwd, project_dir or ""), context.home)
    # These raise if an agent or a model is missing, before anything is spent.
    settings = context.settings.with_flags(**flags)
    policy, in_place = flags.get("commit_policy"), settings.auto_works_in_place
    if not skip_run:
        with offering(lambda: context.extensions(project.folder)):
            if not await find_workers(context, settings, flags, project, in_place=in_place):
                create_agent_runtime(settings)
        if in_place:
            refuse_in_place(context, project)
        # What would refuse the run must do so before the interview.
        context.extensions(project.folder).in_role("check")
    require_branch_for_commits(policy, project, in_place=in_place)
    create_model(settings, "interview")
    started = AutoStarted(
        id=new_id("auto"),
        flags=flags,
        goal=goal,
        brief=given_path(context.cwd, brief_file) if brief and brief_file else None,
        project=project,
        interview_id=new_id("interview"),
    )
    await AUTO_SESSIONS.create(context.store, started.id, started)
    return started.id


async def _require_possible(context: Context, flags: Flags, choices: RunChoices) -> None:
    """The run would refuse these too, but only after the interview had been paid for."""
    settings = context.settings.with_flags(**flags)
    require_model_for_tier(settings)
    if settings.auto_works_in_place and (choices.no_apply or choices.build_on):
        raise BadInput("Work in place cannot go with --no-apply or --build-on.")
    if choices.build_on:
        await find_run(context, choices.build_on)
    if choices.session_id:
        require_valid_id(choices.session_id)
        if await RUNS.exists(context.store, choices.session_id):
            raise BadInput(f"There is a run `{choices.session_id}` already.", "Choose a new id.")


async def _require_same_workplace(context: Context, id: str, flags: Flags) -> None:
    """A run that has begun cannot move between a copy and the user's folder."""
    session = await AUTO_SESSIONS.load(context.store, id)
    before = session.settings(context)
    after = before.with_flags(**flags)
    if session.run_id and before.auto_works_in_place != after.auto_works_in_place:
        message = f"{id} began its run with the worktree policy `{before.worktree_policy}`."
        raise BadInput(message, "Resume it without a worktree policy, or start a new session.")


async def _require_same_generations(
    context: Context, id: str, given: Flags, plan_only: bool
) -> None:
    """Every generation has the options of the first run."""
    session = await AUTO_SESSIONS.load(context.store, id)
    earlier = session.flags | session.choices.model_dump()
    fixed = [name for name in given if name in (*RUN_FLAGS, *RunChoices.model_fields)]
    changed = [name for name in fixed if given[name] != earlier.get(name)] + [
        "plan_only"
    ] * plan_only
    if session.lineage_id and changed:
        option = changed[0].replace("_", "-")
        raise BadInput(f"{id} is evolving, and can no longer take --{option}.", "Leave it out.")


async def _status(context: Context, given: str, show_ledger: bool) -> Result:
    id = await AUTO_SESSIONS.resolve(context, given)
    session = shown_session(await AUTO_SESSIONS.observe(context.store, id))
    if session.status != "running" and (passed := await passed_by_hand(context, session)):
        session = session.but(status="completed", phase="complete", blocker=None, run_id=passed)
    text = describe_auto(session)
    if show_ledger:
        ledger = await context.call("interview", "show", session_id=session.interview_id)
        text += f"\n\n{ledger.text}"
    return Result(auto_json(session), text)
