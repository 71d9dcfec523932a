"""Evaluates everything on the head, and reopens what does not hold there."""

from ...kernel.evaluation.evaluator import Scrutiny
from ...kernel.evaluation.verdicts import Verdict
from ...kernel.process.tasks import for_each
from ...kernel.tree.nodes import Node
from .workbench import Workbench

MAX_REOPENINGS = 2


async def check_final_tree(bench: Workbench) -> None:
    """Checks come first: no judge is paid to read a tree that is about to change."""
    run = bench.run
    due = [node for node in run.tree.nodes.values() if _is_due(node, run.head)]
    holding: list[Node] = []

    async def check(node: Node) -> None:
        bench.board.activity([node.id], "checking the final tree")
        if node.check and (await bench.evaluator.check(node.check, run.head)).outcome != "held":
            await _settle(bench, node)
        else:
            holding.append(node)

    await for_each(due, check, run.options.jobs)
    if not any(node.stage == "open" for node in bench.nodes([node.id for node in due])):
        await for_each(holding, lambda node: _settle(bench, node), run.options.jobs)


async def _settle(bench: Workbench, node: Node) -> None:
    verdict = await bench.evaluator.evaluate(
        node, bench.run.head, _scrutiny(node), standing=node.judgement, lateral=bool(node.persona)
    )
    if node.stage == "given_up" and verdict.status != "passed":
        bench.board.activity([node.id], "")
        return
    event_type = "criterion.evaluated"
    if verdict.status == "failed":
        if verdict.check not in (None, "held"):
            verdict = _as_regression(verdict)
        if node.reopenings < MAX_REOPENINGS:
            event_type = "criterion.reopened"
    await bench.journal.record(event_type, verdicts={node.id: verdict})


def _scrutiny(node: Node) -> Scrutiny:
    if node.source == "project":
        return "as_needed" if node.attempts else "mechanical"
    return "full" if node.attempts else "as_needed"


def _as_regression(verdict: Verdict) -> Verdict:
    return verdict.but(
        evidence=f"Later work broke it. {verdict.evidence}",
        feedback=f"Work on another criterion has broken this one. {verdict.feedback}",
    )


def _is_due(node: Node, head: str) -> bool:
    verdict = node.verdict
    if not node.decides_the_run or (
        verdict and verdict.commit == head and not verdict.awaits_judge
    ):
        return False
    # The work on other criteria may have met one that its own attempts could not.
    may_be_met = node.baseline is not None and node.baseline.outcome == "failed"
    return node.stage == "landed" or (node.stage == "given_up" and may_be_met)
