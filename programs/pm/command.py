"""`ooo pm`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...kernel.context import Context, Result
from ...kernel.errors import BadInput
from ...kernel.files import given_path
from ...kernel.prompts import render_prompt
from ...kernel.runtimes.model import create_model
from ...kernel.store.ids import new_id
from ...kernel.store.journal import Journal
from ...kernel.workspace.project import find_project
from ..interview.conversation import (
    DONE,
    MAX_ANSWER_CHARACTERS,
    ask_user,
    checked_text,
    is_word,
    read_goal,
    show_questions,
)
from ..sessions import (
    begin_session,
    find_session,
    given_flags,
    handed_on,
    holding_session,
    metered_model,
    until_stopped,
)
from ..survey import survey_project
from .document import as_markdown, check_folder, write_json, write_markdown
from .state import OpenPoint, Planning, ProductRound, next_step

LATER = "later"
MOST_REPOS = 3
_HOW_TO_TYPE = "Enter takes the recommended answer, `later` puts a question off, and `done` ends."
_NEXT = {"interview": "start", "auto": "goal"}


async def interview(
    context: Context, *, resume: str | None, answer: str | None, then: str | None, **options: Any
) -> Result:
    if answer is not None and not resume:
        raise BadInput("An answer needs its interview.", "Add --resume ID, or --resume latest.")
    id = await find_session(context, Planning, resume) if resume else await _begin(context, options)
    async with holding_session(context, Planning, id, given_flags(options)) as journal:
        await context.link(session_id=id)
        if answer is not None:
            text = checked_text(answer, "An answer", MAX_ANSWER_CHARACTERS)
            await _take_answer(journal, text, journal.state.due)
        if options["generate"]:
            await journal.record("pm.closed")
        work = _conduct(context, journal, on_terminal=context.user.present and answer is None)
        result = await until_stopped(
            context, work, lambda: _report(journal.state), f"ooo pm --resume {id}"
        )
    return (
        await _hand_over(context, journal.state, result, then) if result.data["pm_path"] else result
    )


async def _begin(context: Context, options: dict[str, Any]) -> str:
    flags, idea = given_flags(options), options["initial_context"]
    create_model(context.settings.with_flags(**flags), "interview")
    if not idea and context.user.present:
        idea = await context.user.ask("What is the product, or the change to it?\n> ")
    idea, _ = read_goal(context.cwd, idea, None, 'ooo pm "let customers pause a subscription"')
    repos = [given_path(context.cwd, each) for each in options["repo"]]
    if not repos:
        defaults = (await context.call("brownfield", "list")).data["defaults"]
        repos = filter(Path.is_dir, [context.cwd, *(Path(each["path"]) for each in defaults)])
    projects = filter(None, [await find_project(each, context.home) for each in repos])
    folders = [*dict.fromkeys(each.folder for each in projects)]
    if len(folders) > MOST_REPOS:
        context.user.tell(f"Warning: only the first {MOST_REPOS} projects are read.")
    id, folder = new_id("pm"), given_path(context.cwd, options["output"])
    check_folder(folder, "Use --output.")
    await begin_session(
        context.store, Planning, id, flags, idea=idea, repos=folders[:MOST_REPOS], folder=folder
    )
    return id


async def _conduct(context: Context, journal: Journal[Planning], on_terminal: bool) -> Result:
    max_rounds = journal.state.settings(context).max_interview_rounds
    if on_terminal:
        context.user.tell(_HOW_TO_TYPE)
    while (step := next_step(planning := journal.state, max_rounds)) != "write":
        if step == "draft":
            projects = [await find_project(path, context.home) for path in planning.repos]
            surveys = [await survey_project(each, context.home, planning.idea) for each in projects]
            prompt = render_prompt(__file__, "round", planning=planning, surveys=surveys)
            draft = await metered_model(context, journal, "interview").ask(prompt, ProductRound)
            await journal.record("pm.drafted", draft=draft)
        elif on_terminal:
            number = len(planning.answers) + len(planning.put_off) + 1
            await _take_answer(
                journal, await ask_user(context.user, planning.due[0], number), planning.due[:1]
            )
        else:
            how = f'To answer: ooo pm --resume {planning.id} --answer "..." (or `later`, or `done`)'
            return Result(_report(planning), f"{show_questions(planning.due)}\n\n{how}")
    path, moved = write_markdown(planning)
    if moved:
        context.user.tell(f"The earlier pm.md is now {moved}.")
    paths = {"pm_path": str(path), "seed_path": str(write_json(planning, context.home))}
    done: dict[str, Any] = {
        "status": "completed",
        "is_complete": True,
        "question": None,
        "questions": [],
    }
    return Result(_report(planning) | done | paths, f"{as_markdown(planning)}\n✓ Wrote {path}")


async def _take_answer(
    journal: Journal[Planning], answer: str, points: Sequence[OpenPoint]
) -> None:
    if is_word(answer, DONE):
        await journal.record("pm.closed")
    elif is_word(answer, LATER):
        await journal.record("pm.put_off", count=len(points))
    else:
        answer = answer or points[0].recommended
        await journal.record(
            "pm.answered", question=show_questions(points), answer=answer, count=len(points)
        )


async def _hand_over(
    context: Context, planning: Planning, result: Result, then: str | None
) -> Result:
    path = result.data["pm_path"]
    if then is None and context.user.present:
        context.user.tell(result.text)
        then = await context.user.choose("Hand it over?", ("stop", *_NEXT))
    if then not in _NEXT:
        steps = [f"ooo {name} --brief {shlex.quote(path)}" for name in _NEXT]
        text = f"{result.text}\nTo go on: {steps[0]}\n      or: {steps[1]}"
        return Result(result.data | {"next_step": steps[0]}, text)
    flags = handed_on(context, planning, planning.usage)
    following = await context.call(then, _NEXT[then], brief=path, **flags)
    return Result(result.data | {then: following.data}, following.text, following.exit_code)


def _report(planning: Planning) -> dict[str, Any]:
    return {
        "session_id": planning.id,
        "status": "in_progress",
        "is_complete": False,
        "question": show_questions(planning.due) or None,
        "questions": [each.to_json() for each in planning.due],
        "classification": "planning",
        "skip_eligible": True,
        "deferred_count": len(planning.open_questions(technical=True)),
        "decide_later_count": len(planning.open_questions(technical=False)),
        "pm_path": None,
        "usage": planning.usage.to_json(),
    }
