"""Discover and Define: a study of the project, before work that is hard or has failed."""

from dataclasses import replace
from functools import partial

from ....kernel.prompts import render_prompt
from ....kernel.redaction.files import redacted_patch, split_patches
from ....kernel.runtimes.model import Answer, Model, NoUsableAnswer
from ...survey import BRIEF, FULL
from ...survey.asking import Informed, ask_about
from .brief import folder_with_instructions
from .contract import DefineResult, DefineStep, DiscoverResult, DiscoverStep, Part
from .worker import Worker

DIFF_CHARACTERS = 24_000
MOST_FILES_SHOWN = 30


class Child(Answer):
    description: str
    depends_on: list[int]


class Definition(Informed):
    problem: str
    children: list[Child]


async def discover(step: DiscoverStep, worker: Worker) -> DiscoverResult:
    agent = worker.agent
    if not agent.can_read_only:
        async with worker.surveying(step.commit, _words(step), step.hidden) as survey:
            read = ", ".join(dict.fromkeys(passage.path for passage in survey.passages()))
        return DiscoverResult(
            text=f"Files read: {read}" if read else "The project has no source yet."
        )
    prompt = render_prompt(__file__, "discover", situation=await _situation(step, worker))
    async with folder_with_instructions(worker, step.commit) as (checkout, instructions):
        task = replace(
            agent.task(instructions + prompt, checkout, step.criteria, step.log_name),
            access="read",
            model=step.model,
            on_activity=partial(worker.onlooker.activity, step.criteria),
        )
        async with worker.hiding(checkout, step.hidden):
            turn = await agent.call(task)
    text = "" if turn.fault else turn.text
    return DiscoverResult(text=text, usage=turn.usage, outage=agent.outage(turn))


async def define(step: DefineStep, worker: Worker, model: Model) -> DefineResult:
    situation = await _situation(step, worker)
    prompt = render_prompt(__file__, "define", situation=situation, may_split=step.may_split)
    # An agent that can be held to reading has looked at the project already.
    size = BRIEF if worker.agent.can_read_only else FULL
    try:
        async with worker.surveying(step.commit, _words(step), step.hidden) as survey:
            definition = await ask_about(survey, model, prompt, Definition, size)
    except NoUsableAnswer:
        return DefineResult(problem="")
    parts = (Part.model_validate(dict(child)) for child in definition.children)
    return DefineResult(problem=definition.problem, parts=tuple(parts))


async def _situation(step: DiscoverStep | DefineStep, worker: Worker) -> str:
    situation = render_prompt(__file__, "situation", **dict(step.situation))
    if (work := step.failed_work) is None:
        return situation
    diff = await worker.trees.repository.diff(
        work.base, work.commit, context=5, limit=10**7, prefix=worker.trees.project.prefix
    )
    # Each file has a part of the room, so that a lock file cannot crowd out the code.
    patches = [redacted_patch(each) for each in split_patches(diff or "")[:MOST_FILES_SHOWN]]
    room = DIFF_CHARACTERS // max(len(patches), 1)
    shown = [patch[:room] + "\n[cut]\n" * (len(patch) > room) for patch in patches]
    return situation + "\n" + render_prompt(__file__, "failed_diff", diff="".join(shown))


def _words(step: DiscoverStep | DefineStep) -> list[str]:
    situation = step.situation
    failures = (feedback for feedback, _ in situation.setbacks)
    return [situation.goal, *(each.description for each in situation.criteria), *failures]
