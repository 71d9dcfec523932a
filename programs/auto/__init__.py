"""`ooo auto`: from a goal through `interview` and `seed` to `run`."""

import asyncio
from typing import Any

from ...kernel.context import Context, Result
from ...kernel.errors import BadInput
from ...kernel.files import given_path
from ...kernel.runtimes.factory import create_agent_runtime
from ...kernel.runtimes.model import create_model
from ...kernel.store.ids import new_id
from ...kernel.text import one_line
from ...kernel.workspace.project import locate_project
from ..interview.conversation import read_goal
from ..run.options import require_branch_for_commits
from ..sessions import (
    Flags,
    begin_session,
    find_session,
    given_flags,
    holding_session,
    is_held,
    load_session,
    until_stopped,
)
from .phases import Pipeline
from .session import Auto

_STEERING = ("answer", "skip_run", "show_ledger", "yes", "max_repair_rounds")


async def goal(
    context: Context, *, goal: str | None, resume: str | None, status: bool, **options: Any
) -> Result:
    flags = given_flags(options)
    is_new = goal is not None or options["brief"] is not None
    if is_new and (resume or status or options["answer"]):
        hint = "--resume, --answer and --status are for a session that has its goal."
        raise BadInput("A goal starts a new session.", hint)
    if status or (options["show_ledger"] and not (is_new or resume)):
        return await _status(context, resume or "latest", options["show_ledger"])
    if resume:
        id = await find_session(context, Auto, resume)
        await _require_same_workplace(context, id, flags)
    else:
        id = await _begin(context, goal, flags, options)
    async with holding_session(context, Auto, id, flags) as journal:
        if options["answer"] and journal.state.run_id:
            raise BadInput(f"{id} is past its questions.", "`ooo seed amend` changes its Seed.")
        if options["skip_run"] and journal.state.run_id:
            raise BadInput(f"{id} has begun its run.", "To look without going on, add --status.")
        await context.link(auto_session_id=id)
        pipeline = Pipeline(context, journal, **{name: options[name] for name in _STEERING})
        seconds = journal.state.settings(context).timeout
        async with asyncio.timeout(seconds) as limit:
            work = pipeline.advance()
            result = await until_stopped(context, work, dict, f"ooo auto --resume {id}")
        data = result.data
        if limit.expired():
            data["reason"] = f"The time limit of {seconds} s is reached."
            context.user.tell(data["reason"])
        blocker = data.get("blocker") or data.get("reason")
        await journal.record("auto.ended", status=data["status"], blocker=blocker)
    return Result(data | journal.state.report(), result.text, result.exit_code)


async def _begin(context: Context, given: str | None, flags: Flags, options: dict[str, Any]) -> str:
    example = 'ooo auto "a todo list in Python"'
    goal, brief = read_goal(context.cwd, given, options["brief"], example)
    folder = given_path(context.cwd, options["project_dir"] or "")
    project = await locate_project(folder, context.home)
    # Whatever is missing is said now, before anything is spent.
    settings = context.settings.with_flags(**flags)
    if not options["skip_run"]:
        create_agent_runtime(settings)
    policy, in_place = flags.get("commit_policy"), settings.auto_works_in_place
    require_branch_for_commits(policy, project, in_place=in_place)
    create_model(settings, "interview")
    id = new_id("auto")
    await begin_session(
        context.store,
        Auto,
        id,
        flags,
        goal=goal,
        brief=given_path(context.cwd, options["brief"]) if brief else None,
        project=project,
        interview_id=new_id("interview"),
    )
    return id


async def _require_same_workplace(context: Context, id: str, flags: Flags) -> None:
    """A run that has begun cannot move between a copy and the user's folder."""
    session = await load_session(context.store, Auto, id)
    before = session.settings(context)
    after = before.with_flags(**flags)
    if session.run_id and before.auto_works_in_place != after.auto_works_in_place:
        message = f"{id} began its run with the worktree policy `{before.worktree_policy}`."
        raise BadInput(message, "Resume it without a worktree policy, or start a new session.")


async def _status(context: Context, given: str, show_ledger: bool) -> Result:
    id = await find_session(context, Auto, given)
    session = await load_session(context.store, Auto, id)
    if await is_held(context.store, Auto, id):
        session = session.but(status="running", blocker=None)
    elif session.status == "running":
        session = session.but(status="paused", blocker="Its process ended before it did.")
    data = session.report()
    lines = [f"{id} {session.status}, in phase {session.phase}: {one_line(session.goal, 200)}"]
    shown = ("grade", "seed_path", "run_session_id", "lineage_id", "blocker", "pending_question")
    keys = [key for key in (*shown, "resume_command") if data[key]]
    lines += [f"  {key.replace('_', ' ') + ':':<17} {one_line(data[key])}" for key in keys]
    if show_ledger:
        ledger = await context.call("interview", "show", session_id=session.interview_id)
        lines += ["", ledger.text]
    return Result(data, "\n".join(lines))
