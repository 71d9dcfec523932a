"""Has the model say which criteria go together, in which order, and how hard they are."""

from collections.abc import Sequence

from pydantic import Field

from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Answer, Model, NoUsableAnswer
from ....kernel.tree.nodes import Placement, WorkKind
from ..complexity import complexity
from .contract import PlanResult, PlanStep
from .worker import Worker


class PlannedSession(Answer):
    criteria: list[str]
    after: list[str]
    role: WorkKind
    terms: list[str]
    tokens: int = Field(ge=0)
    tools: int = Field(ge=0)
    depth: int = Field(ge=0)


class Plan(Answer):
    steps: list[PlannedSession]


async def plan(step: PlanStep, worker: Worker, model: Model) -> PlanResult:
    descriptions = [node.criterion.description for node in step.nodes]
    survey = await worker.survey(worker.base, step.seed.goal, descriptions)
    prompt = render_prompt(__file__, "plan", seed=step.seed, nodes=step.nodes, survey=survey)
    try:
        answer = await model.ask(prompt, Plan)
    except NoUsableAnswer as error:
        worker.onlooker.warn(f"there is no plan, so `depends_on` alone orders. {error.message}")
        return PlanResult(placements={})
    return PlanResult(placements=placements(answer, step.criteria))


def placements(answer: Plan, ids: Sequence[str]) -> dict[str, Placement]:
    """An id that is unknown, or placed already, is passed over."""
    placed: dict[str, Placement] = {}
    for number, session in enumerate(answer.steps, start=1):
        placement = Placement(
            group=str(number),
            after=tuple(id for id in session.after if id in ids),
            complexity=complexity(session.tokens, session.tools, session.depth),
            role=session.role,
            terms=tuple(session.terms),
        )
        placed |= {id: placement for id in session.criteria if id in ids and id not in placed}
    return placed
