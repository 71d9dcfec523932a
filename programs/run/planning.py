"""Before any work: how each criterion stands, a check for those in prose, and a plan."""

import itertools
from collections.abc import Sequence

from pydantic import Field

from ...kernel.process.tasks import for_each
from ...kernel.prompts import render_prompt
from ...kernel.runtimes.model import Answer, NoUsableAnswer
from ...kernel.tree.nodes import Node, Placement, Role
from ...kernel.workspace.checkouts import is_covered
from .check_writing import give_checks
from .guards import require_fair_failure
from .routing import complexity
from .workbench import Workbench
from .written_checks import adopt_edited_checks


class Step(Answer):
    criteria: list[str]
    after: list[str]
    role: Role
    terms: list[str]
    tokens: int = Field(ge=0)
    tools: int = Field(ge=0)
    depth: int = Field(ge=0)


class Plan(Answer):
    steps: list[Step]


async def prepare(bench: Workbench) -> None:
    async def record_baseline(node: Node) -> None:
        bench.board.activity([node.id], "checking before the work")
        baseline = await bench.evaluator.baseline(node)
        if node.source == "project":
            await require_fair_failure(bench, node)
        await bench.journal.record("criterion.baselined", criterion=node.id, baseline=baseline)

    await adopt_edited_checks(bench)
    unseen = [node for node in bench.run.tree.nodes.values() if node.baseline is None]
    if len(unseen) == len(bench.run.tree.nodes):
        await _warn_of_unmatched_protection(bench)
    await for_each([node for node in unseen if node.check], record_baseline, bench.run.options.jobs)
    await give_checks(bench, [node for node in unseen if node.check is None])
    if not bench.run.planned and not bench.run.attempts:
        await _keep_inherited(bench)
        await _plan(bench)


def placements(plan: Plan, ids: Sequence[str]) -> dict[str, Placement]:
    """An id that is unknown, or placed already, is passed over."""
    placed: dict[str, Placement] = {}
    for number, step in enumerate(plan.steps, start=1):
        placement = Placement(
            group=str(number),
            after=tuple(id for id in step.after if id in ids),
            complexity=complexity(step.tokens, step.tools, step.depth),
            role=step.role,
            terms=tuple(step.terms),
        )
        placed |= {id: placement for id in step.criteria if id in ids and id not in placed}
    return placed


async def _warn_of_unmatched_protection(bench: Workbench) -> None:
    """A misspelt path protects nothing. What a criterion depends on may yet create one."""
    seed = bench.run.seed
    own = (each.protected for each in seed.acceptance_criteria if not each.depends_on)
    for path in dict.fromkeys(itertools.chain(seed.protected, *own)):
        files = await bench.evaluator.trees.files(bench.run.base)
        if not any(is_covered(file, [path]) for file in files):
            bench.user.tell(f"Warning: the protected path `{path}` matches no file of the project.")


async def _keep_inherited(bench: Workbench) -> None:
    """What passed in the run that this one builds on is checked again, and not rebuilt."""
    for node in list(bench.run.tree.nodes.values()):
        if node.stage == "open" and node.criterion.description in bench.run.inherited:
            verdict = await bench.evaluator.evaluate(node, bench.run.head, "as_needed")
            if verdict.status == "passed":
                await bench.journal.record("criterion.evaluated", verdicts={node.id: verdict})


async def _plan(bench: Workbench) -> None:
    nodes = [node for node in bench.run.tree.nodes.values() if node.stage == "open"]
    ids = [node.id for node in nodes]
    if bench.model is None or len(nodes) < 2:
        return
    bench.board.activity(ids, "planning")
    survey = await bench.survey(bench.run.base, nodes)
    prompt = render_prompt(__file__, "plan", seed=bench.run.seed, nodes=nodes, survey=survey)
    try:
        plan = await bench.meter.metered(bench.model).ask(prompt, Plan)
    except NoUsableAnswer as error:
        bench.user.tell(f"Warning: there is no plan, so `depends_on` alone orders. {error.message}")
        plan = Plan(steps=[])
    await bench.journal.record("run.planned", placements=placements(plan, ids))
    bench.board.activity(ids, "")
