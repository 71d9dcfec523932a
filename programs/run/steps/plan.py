"""Has the model say which criteria go together, in which order, and how hard they are."""

from collections.abc import Sequence

from pydantic import Field

from ....kernel.prompts import render_prompt
from ....kernel.runtimes.model import Answer, Model, NoUsableAnswer
from ....kernel.tree.nodes import Placement, WorkKind
from ...survey import BRIEF
from ...survey.asking import Informed, ask_about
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


class Plan(Informed):
    steps: list[PlannedSession]


async def plan(step: PlanStep, worker: Worker, model: Model) -> PlanResult:
    descriptions = [node.criterion.description for node in step.nodes]
    others = (each for each in step.seed.acceptance_criteria if each.id not in step.criteria)
    invariants = [each for each in others if each.invariant]
    prompt = render_prompt(
        __file__, "plan", seed=step.seed, nodes=step.nodes, invariants=invariants
    )
    words = [step.seed.goal, *descriptions]
    try:
        async with worker.surveying(worker.base, words, step.hidden) as survey:
            answer = await ask_about(survey, model, prompt, Plan, BRIEF)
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
