"""Discover and Define: a study of the project, before work that is hard or has failed."""

from dataclasses import replace
from functools import partial

from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Answer, Model, NoUsableAnswer
from ...survey import Survey
from .contract import DefineResult, DefineStep, DiscoverResult, DiscoverStep, Part
from .worker import Worker


class Child(Answer):
    description: str
    depends_on: list[int]


class Definition(Answer):
    problem: str
    children: list[Child]


async def discover(step: DiscoverStep, worker: Worker) -> DiscoverResult:
    agent = worker.agent
    if not agent.can_read_only:
        read = ", ".join((await _survey(step, worker)).excerpts)
        return DiscoverResult(
            text=f"Files read: {read}" if read else "The project has no source yet."
        )
    prompt = render_prompt(__file__, "discover", situation=_situation(step))
    async with worker.agent_folders.borrow(step.commit) as checkout:
        task = replace(
            agent.task(prompt, checkout, step.criteria, step.log_name),
            access="read",
            model=step.model,
            on_activity=partial(worker.onlooker.activity, step.criteria),
        )
        async with worker.hiding(checkout, step.hidden):
            turn = await agent.call(task)
    text = "" if turn.fault else turn.text
    return DiscoverResult(text=text, usage=turn.usage, outage=agent.outage(turn))


async def define(step: DefineStep, worker: Worker, model: Model) -> DefineResult:
    # An agent that can be held to reading has looked at the project already.
    survey = None if worker.agent.can_read_only else await _survey(step, worker)
    prompt = render_prompt(
        __file__, "define", situation=_situation(step), survey=survey, may_split=step.may_split
    )
    try:
        definition = await model.ask(prompt, Definition)
    except NoUsableAnswer:
        return DefineResult(problem="")
    parts = (Part.model_validate(dict(child)) for child in definition.children)
    return DefineResult(problem=definition.problem, parts=tuple(parts))


def _situation(step: DiscoverStep | DefineStep) -> str:
    return render_prompt(__file__, "situation", **dict(step.situation))


async def _survey(step: DiscoverStep | DefineStep, worker: Worker) -> Survey:
    descriptions = [each.description for each in step.situation.criteria]
    return await worker.survey(step.commit, step.situation.goal, descriptions)
