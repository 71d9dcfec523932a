"""Discover and Define, as steps of their own before hard or failed work. Define may split it."""

import graphlib
from collections.abc import Sequence
from dataclasses import replace

from ...kernel.prompts import render_prompt
from ...kernel.runtimes.model import Answer, Model, NoUsableAnswer
from ...kernel.seed.model import Criterion
from ...kernel.tree.nodes import Node
from .agent_work import KEPT_CHARACTERS, agent_task, call_agent, is_studied
from .brief import situation
from .check_writing import give_checks
from .routing import choose_tier, complexity_of, model_of
from .workbench import Workbench

DEFAULT_MAX_DEPTH = 2
CHILDREN = range(2, 6)


class Child(Answer):
    description: str
    depends_on: list[int]


class Definition(Answer):
    problem: str
    children: list[Child]


async def study(bench: Workbench, ids: Sequence[str]) -> None:
    nodes = bench.nodes(ids)
    is_hard = complexity_of(bench.run, nodes) >= bench.settings.frontier_complexity
    has_failed = any(node.failures for node in nodes)
    if bench.model is None or not (is_hard or has_failed) or is_studied(bench, ids):
        return
    if nodes[0].current_phase("discover") is None:
        bench.board.activity(ids, "discovering")
        await _record(bench, ids, "discover", await _discover(bench, ids))
    bench.board.activity(ids, "defining")
    await _define(bench, ids, bench.meter.metered(bench.model, ids))


def children_of(parent: Node, drafts: Sequence[Child]) -> list[Criterion]:
    """Nothing unless it is a proper split. Siblings are named by their index, from zero."""
    needs = {index: draft.depends_on for index, draft in enumerate(drafts)}
    is_proper = len(drafts) in CHILDREN and all(draft.description.strip() for draft in drafts)
    if not is_proper or any(each not in needs for draft in drafts for each in draft.depends_on):
        return []
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError:
        return []
    return [
        Criterion(
            id=f"{parent.id}.{index + 1}",
            description=draft.description.strip(),
            depends_on=tuple(f"{parent.id}.{each + 1}" for each in draft.depends_on),
        )
        for index, draft in enumerate(drafts)
    ]


async def _discover(bench: Workbench, ids: Sequence[str]) -> str:
    run, nodes = bench.run, bench.nodes(ids)
    if not bench.runtime.can_read_only:
        read = (await bench.survey(run.head, nodes)).excerpts
        return f"Files read: {', '.join(read)}" if read else "The project has no source yet."
    prompt = render_prompt(__file__, "discover", situation=situation(run, nodes))
    model = model_of(choose_tier(run, nodes, bench.settings), bench.settings)
    with bench.meter.spending():
        async with bench.checkouts.borrow(run.head) as checkout:
            name = f"discover-{list(run.tree.nodes).index(ids[0]) + 1}"
            task = agent_task(bench, ids, checkout, prompt, name)
            turn = await call_agent(bench, replace(task, access="read", model=model))
        await bench.meter.record(ids, turn.usage)
    if turn.fault:
        turn.fault.raise_if_lasting(bench.runtime.name)
    return "" if turn.fault else turn.text


async def _define(bench: Workbench, ids: Sequence[str], model: Model) -> None:
    run, nodes = bench.run, bench.nodes(ids)
    may_split = len(nodes) == 1 and _may_split(bench, nodes[0])
    survey = None if bench.runtime.can_read_only else await bench.survey(run.head, nodes)
    values = {"situation": situation(run, nodes), "survey": survey, "may_split": may_split}
    try:
        definition = await model.ask(render_prompt(__file__, "define", **values), Definition)
    except NoUsableAnswer:
        return await _record(bench, ids, "define", "")
    await _record(bench, ids, "define", definition.problem)
    children = children_of(nodes[0], definition.children) if may_split else []
    if children and not any(child.id in bench.run.tree.nodes for child in children):
        await bench.journal.record("criterion.split", criterion=ids[0], children=children)
        await give_checks(bench, bench.nodes([child.id for child in children]))
    return None


def _may_split(bench: Workbench, node: Node) -> bool:
    """Only once an attempt has shown the need, and only once."""
    limit = bench.settings.max_decomposition_depth
    if limit is None:
        match (bench.run.seed.model_extra or {}).get("orchestrator"):
            case {"max_decomposition_depth": int() as from_seed}:
                limit = from_seed
            case _:
                limit = DEFAULT_MAX_DEPTH
    is_whole = node.source != "project" and not node.children
    return is_whole and node.failures > 0 and bench.run.tree.depth(node) < limit


async def _record(bench: Workbench, ids: Sequence[str], phase: str, result: str) -> None:
    phases = {phase: result.strip()[: 2 * KEPT_CHARACTERS]}
    await bench.journal.record("phase.completed", criteria=ids, phases=phases)
