"""`ooo pm`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from ...kernel.context import Context, Result
from ...kernel.errors import BadInput
from ...kernel.files import given_path
from ...kernel.frozen import Frozen
from ...kernel.prompts import render_prompt
from ...kernel.runtimes.model import create_model
from ...kernel.runtimes.usage import Usage
from ...kernel.settings import Value
from ...kernel.store.ids import new_id
from ...kernel.workspace.project import find_project
from ..interview.conversation import (
    DONE,
    MAX_ANSWER_CHARACTERS,
    ask_user,
    checked_text,
    is_word,
    no_round_left,
    read_goal,
    show_questions,
)
from ..sessions.flags import Flags, flags_for_subcommand, given_flags
from ..sessions.spending import metered_model
from ..sessions.stopping import Stopped, until_stopped
from ..survey import BRIEF, survey_project
from .answers import OpenPoint, ProductRound
from .brownfield.state import RepoListing
from .document import as_markdown, check_folder, write_json, write_markdown
from .rules import after_model_reply, after_user_answer, next_step
from .state import PLANNINGS, Planning, PlanningJournal, PlanningStarted, QuestionsClosed

MAX_REPOS = 3
_HOW_TO_TYPE = "Enter takes the recommended answer, `later` puts a question off, and `done` ends."
# The programs that can take the finished document, each with its command.
_NEXT = {"interview": "start", "auto": "goal"}


class PlanningReport(Frozen):
    session_id: str
    status: Literal["in_progress", "completed"] = "in_progress"
    is_complete: bool = False
    question: str | None
    questions: tuple[OpenPoint, ...]
    classification: str = "planning"
    skip_eligible: bool = True
    deferred_count: int
    decide_later_count: int
    pm_path: str | None = None
    usage: Usage


class FinishedReport(PlanningReport):
    seed_path: str


async def interview(
    context: Context,
    *,
    initial_context: str | None,
    resume: str | None,
    answer: str | None,
    generate: bool,
    output: str,
    repo: Sequence[str],
    then: str | None,
    **settings: Value,
) -> Result:
    if answer is not None and not resume:
        raise BadInput("An answer needs its interview.", "Add --resume ID, or --resume latest.")
    flags = given_flags(settings)
    if resume:
        id = await PLANNINGS.resolve(context, resume)
    else:
        id = await _begin(context, flags, initial_context, repo, output)
    async with PLANNINGS.resume(context.store, id, flags) as journal:
        await context.link(session_id=id)
        if answer is not None:
            text = checked_text(answer, "An answer", MAX_ANSWER_CHARACTERS)
            max_rounds = journal.state.settings(context).max_interview_rounds
            if journal.state.rounds > max_rounds and not is_word(text, DONE):
                raise no_round_left(id, max_rounds, "Raise `clarification.max_interview_rounds`.")
            await journal.record(after_user_answer(text, journal.state.due))
        if generate:
            await journal.record(QuestionsClosed())
        work = _conduct(context, journal, on_terminal=context.user.present and answer is None)
        finished = await until_stopped(context.user, work, f"ooo pm --resume {id}")
    planning = journal.state
    if isinstance(finished, Stopped):
        return finished.as_result(_report(planning))
    if finished is None:
        how = f'To answer: ooo pm --resume {id} --answer "..." (or `later`, or `done`)'
        return Result(_report(planning).to_json(), f"{show_questions(planning.due)}\n\n{how}")
    return await _hand_over(context, planning, finished, then)


async def _begin(
    context: Context, flags: Flags, idea: str | None, repos: Sequence[str], output: str
) -> str:
    # Raises if there is no model, before the user has typed anything.
    create_model(context.settings.with_flags(**flags), "interview")
    if not idea and context.user.present:
        idea = await context.user.ask("What is the product, or the change to it?\n> ")
    idea, _ = read_goal(context.cwd, idea, None, 'ooo pm "let customers pause a subscription"')
    projects = await _projects_to_read(context, repos)
    id, folder = new_id("pm"), given_path(context.cwd, output)
    check_folder(folder, "Use --output.")
    started = PlanningStarted(id=id, flags=flags, idea=idea, repos=projects, folder=folder)
    await PLANNINGS.create(context.store, id, started)
    return id


async def _projects_to_read(context: Context, given: Sequence[str]) -> tuple[Path, ...]:
    """Those given, or else the current folder and the defaults of `ooo brownfield`."""
    paths = [given_path(context.cwd, each) for each in given]
    if not paths:
        listing = RepoListing.model_validate((await context.call("brownfield", "list")).data)
        paths = filter(Path.is_dir, [context.cwd, *(Path(each.path) for each in listing.defaults)])
    projects = filter(None, [await find_project(each, context.home) for each in paths])
    folders = tuple(dict.fromkeys(each.folder for each in projects))
    if len(folders) > MAX_REPOS:
        context.user.tell(f"Warning: only the first {MAX_REPOS} projects are read.")
    return folders[:MAX_REPOS]


async def _conduct(
    context: Context, journal: PlanningJournal, on_terminal: bool
) -> FinishedReport | None:
    """None if it has come to questions, and there is no terminal to ask them on."""
    max_rounds = journal.state.settings(context).max_interview_rounds
    if on_terminal:
        context.user.tell(_HOW_TO_TYPE)
    while (step := next_step(planning := journal.state, max_rounds)) != "write":
        if step == "draft":
            projects = [await find_project(path, context.home) for path in planning.repos]
            surveys = [await survey_project(each, context.home, planning.idea) for each in projects]
            known = [survey.describe(BRIEF) for survey in surveys if survey.files]
            prompt = render_prompt(__file__, "round", planning=planning, projects=known)
            draft = await metered_model(context, journal, "interview").ask(prompt, ProductRound)
            await journal.record(after_model_reply(planning, draft))
        elif on_terminal:
            number = len(planning.answers) + len(planning.put_off) + 1
            answer = await ask_user(context.user, planning.due[0], number)
            await journal.record(after_user_answer(answer, planning.due[:1]))
        else:
            return None
    path, moved = write_markdown(planning)
    if moved:
        context.user.tell(f"The earlier pm.md is now {moved}.")
    report = _report(planning).but(
        status="completed", is_complete=True, question=None, questions=(), pm_path=str(path)
    )
    return FinishedReport(**dict(report), seed_path=str(write_json(planning, context.home)))


async def _hand_over(
    context: Context, planning: Planning, report: FinishedReport, then: str | None
) -> Result:
    assert report.pm_path
    text = f"{as_markdown(planning)}\n✓ Wrote {report.pm_path}"
    if then is None and context.user.present:
        context.user.tell(text)
        then = await context.user.choose("Hand it over?", ("stop", *_NEXT))
    if then not in _NEXT:
        steps = [f"ooo {name} --brief {shlex.quote(report.pm_path)}" for name in _NEXT]
        text += f"\nTo go on: {steps[0]}\n      or: {steps[1]}"
        return Result(report.to_json() | {"next_step": steps[0]}, text)
    flags = flags_for_subcommand(context.settings, planning.flags, planning.usage)
    following = await context.call(then, _NEXT[then], brief=report.pm_path, **flags)
    return Result(report.to_json() | {then: following.data}, following.text, following.exit_code)


def _report(planning: Planning) -> PlanningReport:
    return PlanningReport(
        session_id=planning.id,
        question=show_questions(planning.due) or None,
        questions=planning.due,
        deferred_count=len(planning.open_questions(technical=True)),
        decide_later_count=len(planning.open_questions(technical=False)),
        usage=planning.usage,
    )
