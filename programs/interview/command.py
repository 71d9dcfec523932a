"""`ooo interview`: asks until the goal is clear enough to become a Seed."""

from datetime import datetime
from typing import Any

from ...kernel.context import Context, Result
from ...kernel.errors import EXIT_NOT_PASSED, EXIT_OK, BadInput
from ...kernel.files import given_path
from ...kernel.runtimes.model import create_model
from ...kernel.runtimes.usage import Usage
from ...kernel.store.ids import new_id
from ...kernel.text import one_line
from ...kernel.workspace.project import find_project
from ..sessions import (
    Flags,
    begin_session,
    checked_id,
    find_session,
    given_flags,
    handed_on,
    has_session,
    holding_session,
    load_session,
    session_ids,
    until_stopped,
)
from .conduct import Interviewer
from .conversation import MAX_ANSWER_CHARACTERS, checked_text, read_goal
from .state import Interview
from .summary import describe_ledger, describe_score, describe_step, report


async def start(
    context: Context,
    *,
    initial_context: str | None,
    resume: str | None,
    answer: str | None,
    accept: bool,
    assume: bool,
    **options: Any,
) -> Result:
    flags = given_flags(options)
    replies = accept or answer is not None
    if answer is not None:
        answer = checked_text(answer, "An answer", MAX_ANSWER_CHARACTERS)
    if answer and accept:
        raise BadInput("Give --answer or --accept.", "An answer may say which parts it accepts.")
    if resume and (initial_context or options["brief"]):
        raise BadInput("A resumed interview keeps its goal.", "Give a goal or --resume, not both.")
    if replies and not resume:
        raise BadInput("An answer needs its interview.", "Add --resume ID, or --resume latest.")
    if resume:
        id = await find_session(context, Interview, resume)
    else:
        id = await _begin(context, initial_context, flags, options)
    async with holding_session(context, Interview, id, flags) as journal:
        on_terminal = context.user.present and not (options["step"] or replies)
        interviewer = Interviewer(context, journal, on_terminal)
        if replies:
            await interviewer.take_answer(answer or "", journal.state.questions)
        if assume:
            await interviewer.turn("assuming")
        return await until_stopped(
            context,
            _conduct(interviewer, offers_seed=not assume),
            lambda: report(journal.state, interviewer.gate),
            f"ooo interview --resume {id}",
        )


async def show(context: Context, *, session_id: str) -> Result:
    id = await find_session(context, Interview, session_id)
    interview = await load_session(context.store, Interview, id)
    gate = context.settings.ambiguity_threshold
    parts = [f"Goal: {one_line(interview.goal, 300)}", describe_ledger(interview)]
    return Result(report(interview, gate), "\n\n".join([*parts, describe_score(interview, gate)]))


async def list(context: Context) -> Result:
    ids = await session_ids(context.store, Interview)
    gate = context.settings.ambiguity_threshold
    reports = [report(await load_session(context.store, Interview, id), gate) for id in ids]
    text = "\n".join(map(_listed, reports))
    return Result(reports, text or 'No interviews yet. Start one: ooo interview "your goal"')


async def _begin(context: Context, given: str | None, flags: Flags, options: dict[str, Any]) -> str:
    id = checked_id(options["interview_id"] or new_id("interview"), "An interview's id")
    if await has_session(context.store, Interview, id):
        return id
    create_model(context.settings.with_flags(**flags), "interview")
    if not (given or options["brief"] or options["step"]) and context.user.present:
        given = await context.user.ask("What do you want to build or change?\n> ")
    goal, brief = read_goal(context.cwd, given, options["brief"], 'ooo interview "a todo list"')
    folder = given_path(context.cwd, options["project_dir"] or "")
    project = await find_project(folder, context.home)
    await begin_session(
        context.store, Interview, id, flags, goal=goal, brief=brief, project=project
    )
    context.user.tell(f"{id}: reading {project.folder}" if project else f"{id}: a new project")
    return id


async def _conduct(interviewer: Interviewer, offers_seed: bool) -> Result:
    step = await interviewer.conduct()
    context, interview, gate = interviewer.context, interviewer.journal.state, interviewer.gate
    data = report(interview, gate)
    if step == "rest" and offers_seed and interviewer.on_terminal:
        question = f"\n{interview.id} is complete. Write its Seed now?"
        if await context.user.choose(question, ("yes", "no")) == "yes":
            flags = handed_on(context, interview, interview.usage)
            seed = await context.call("seed", "generate", session_id=interview.id, **flags)
            usage = interview.usage + Usage.model_validate(seed.data["usage"])
            data |= {"seed_path": seed.data["seed_path"], "usage": usage.to_json()}
            return Result(data, seed.text, seed.exit_code)
    exit_code = EXIT_NOT_PASSED if step == "give_up" else EXIT_OK
    return Result(data, describe_step(interview, step, gate), exit_code)


def _listed(each: dict[str, Any]) -> str:
    started = datetime.fromisoformat(each["created_at"]).astimezone()
    score = "" if each["ambiguity_score"] is None else f"{each['ambiguity_score']:.2f}"
    return (
        f"{each['session_id']}  {started:%Y-%m-%d %H:%M}  {each['status']:<11}  {score:<4}  "
        + one_line(each["goal"], 50)
    )
