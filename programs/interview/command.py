"""`ooo interview`: asks until the goal is clear enough to become a Seed."""

from datetime import datetime

from ...kernel.context import Context, Result
from ...kernel.errors import EXIT_NOT_PASSED, EXIT_OK, BadInput
from ...kernel.files import given_path
from ...kernel.runtimes.model import create_model
from ...kernel.settings import Value
from ...kernel.store.ids import new_id
from ...kernel.text import one_line
from ...kernel.workspace.project import find_project
from ..sessions.flags import Flags, flags_for_subcommand, given_flags
from ..sessions.state import checked_id
from ..sessions.stopping import Stopped, until_stopped
from .conduct import Interviewer
from .conversation import (
    DONE,
    MAX_ANSWER_CHARACTERS,
    checked_text,
    is_word,
    no_round_left,
    read_goal,
)
from .events import InterviewStarted
from .report import InterviewReport, report_interview
from .rules import after_user_answer, change_mode, takes_answers
from .seed.report import SeedReport
from .state import INTERVIEWS, Interview
from .summary import describe_ledger, describe_score, describe_step


async def start(
    context: Context,
    *,
    initial_context: str | None,
    resume: str | None,
    answer: str | None,
    accept: bool,
    assume: bool,
    step: bool,
    brief: str | None,
    project_dir: str | None,
    interview_id: str | None,
    **settings: Value,
) -> Result:
    flags = given_flags(settings)
    replies = accept or answer is not None
    if answer is not None:
        answer = checked_text(answer, "An answer", MAX_ANSWER_CHARACTERS)
    if answer and accept:
        raise BadInput("Give --answer or --accept.", "An answer may say which parts it accepts.")
    if resume and (initial_context or brief):
        raise BadInput("A resumed interview keeps its goal.", "Give a goal or --resume, not both.")
    if replies and not resume:
        raise BadInput("An answer needs its interview.", "Add --resume ID, or --resume latest.")
    on_terminal = context.user.present and not (step or replies)
    if resume:
        id = await INTERVIEWS.resolve(context, resume)
    else:
        id = checked_id(interview_id or new_id("interview"), "An interview's id")
        if not await INTERVIEWS.exists(context.store, id):
            await _begin(context, id, flags, initial_context, brief, project_dir, on_terminal)
    async with INTERVIEWS.resume(context.store, id, flags) as journal:
        interviewer = Interviewer(context, journal, on_terminal)
        if replies and not (assume or is_word(answer or "", DONE)):
            _check_round_limit(journal.state, interviewer.max_rounds)
        if replies:
            asked = journal.state.questions
            await journal.record(*after_user_answer(journal.state, answer or "", asked))
        if assume:
            await journal.record(*change_mode(journal.state, "assuming"))
        work = _conduct(interviewer, offers_seed=not assume)
        result = await until_stopped(context.user, work, f"ooo interview --resume {id}")
    if isinstance(result, Stopped):
        return result.as_result(report_interview(journal.state, interviewer.gate))
    return result


async def show(context: Context, *, session_id: str) -> Result:
    interview = await INTERVIEWS.load(context.store, await INTERVIEWS.resolve(context, session_id))
    gate = context.settings.ambiguity_threshold
    parts = [f"Goal: {one_line(interview.goal, 300)}", describe_ledger(interview)]
    text = "\n\n".join([*parts, describe_score(interview, gate)])
    return Result(report_interview(interview, gate).to_json(), text)


async def list(context: Context) -> Result:
    store, gate = context.store, context.settings.ambiguity_threshold
    interviews = [await INTERVIEWS.load(store, id) for id in await INTERVIEWS.ids(store)]
    reports = [report_interview(each, gate) for each in interviews]
    text = "\n".join(map(_line, reports))
    hint = 'No interviews yet. Start one: ooo interview "your goal"'
    return Result([each.to_json() for each in reports], text or hint)


async def _begin(
    context: Context,
    id: str,
    flags: Flags,
    goal: str | None,
    brief_file: str | None,
    project_dir: str | None,
    on_terminal: bool,
) -> None:
    # Raises if there is no model, before the user has typed anything.
    create_model(context.settings.with_flags(**flags), "interview")
    if on_terminal and not (goal or brief_file):
        goal = await context.user.ask("What do you want to build or change?\n> ")
    goal, brief = read_goal(context.cwd, goal, brief_file, 'ooo interview "a todo list"')
    project = await find_project(given_path(context.cwd, project_dir or ""), context.home)
    started = InterviewStarted(id=id, flags=flags, goal=goal, brief=brief, project=project)
    await INTERVIEWS.create(context.store, id, started)
    context.user.tell(f"{id}: reading {project.folder}" if project else f"{id}: a new project")


def _check_round_limit(interview: Interview, max_rounds: int) -> None:
    if not takes_answers(interview, max_rounds):
        more = f"--max-interview-rounds {interview.rounds}"
        hint = f"Give it again with --assume, which fills the remaining gaps, or with {more}."
        raise no_round_left(interview.id, max_rounds, hint)


async def _conduct(interviewer: Interviewer, offers_seed: bool) -> Result:
    step = await interviewer.conduct()
    context, interview, gate = interviewer.context, interviewer.journal.state, interviewer.gate
    report = report_interview(interview, gate)
    if step == "done" and offers_seed and interviewer.on_terminal:
        question = f"\n{interview.id} is complete. Write its Seed now?"
        if await context.user.choose(question, ("yes", "no")) == "yes":
            flags = flags_for_subcommand(context.settings, interview.flags, interview.usage)
            result = await context.call("seed", "generate", session_id=interview.id, **flags)
            seed = SeedReport.model_validate(result.data)
            data = report.but(usage=report.usage + seed.usage).to_json()
            return Result(data | {"seed_path": seed.seed_path}, result.text, result.exit_code)
    exit_code = EXIT_NOT_PASSED if step == "give_up" else EXIT_OK
    text = describe_step(interview, step, gate, interviewer.max_rounds)
    return Result(report.to_json(), text, exit_code)


def _line(report: InterviewReport) -> str:
    started = datetime.fromisoformat(report.created_at).astimezone()
    score = "" if report.ambiguity_score is None else f"{report.ambiguity_score:.2f}"
    return (
        f"{report.session_id}  {started:%Y-%m-%d %H:%M}  {report.status:<11}  {score:<4}  "
        + one_line(report.goal, 50)
    )
