"""Once no attempt is left, everything is evaluated on the head. What fails there is reopened."""

from collections.abc import Collection, Sequence

from ....kernel.evaluation.verdicts import Scrutiny, Verdict
from ....kernel.tree.events import CriterionEvaluated, CriterionReopened, RunEvent
from ....kernel.tree.nodes import Node
from ....kernel.tree.run import Run
from ..steps.contract import Step
from .decision import Decision, Record
from .evidence import check_step, verdict_or_step

MAX_REOPENINGS = 2


def settle_final_tree(run: Run, taken: Collection[str]) -> Decision | None:
    """All checks come first: no judge is paid to read a tree that is about to change."""
    due = [node for node in run.tree.nodes.values() if _is_due(node, run)]
    if unchecked := [node for node in due if _is_unchecked(node, run.head)]:
        node = next((node for node in unchecked if node.id not in taken), None)
        return node and check_step(run, node, run.head)
    failing = [node for node in due if node.checked and node.checked.result.outcome != "held"]
    return _settle(run, failing, taken) or _settle(run, due, taken)


def has_passed(run: Run) -> bool:
    verdicts = [node.verdict for node in run.tree.nodes.values() if node.decides_the_run]
    return all(
        verdict and verdict.status in ("passed", "preexisting") and verdict.commit == run.head
        for verdict in verdicts
    )


def _settle(run: Run, nodes: Sequence[Node], taken: Collection[str]) -> Decision | None:
    """Reopenings wait until all of `nodes` have a verdict, since new work would move the head."""
    steps: list[Step] = []
    settled: list[RunEvent] = []
    reopened: list[RunEvent] = []
    for node in nodes:
        found = verdict_or_step(run, node, run.head, _scrutiny(node))
        if not isinstance(found, Verdict):
            steps.append(found)
        elif event := _event_for(node, found):
            (reopened if isinstance(event, CriterionReopened) else settled).append(event)
    if settled:
        return Record(settled)
    if steps:
        return next((step for step in steps if step.criteria[0] not in taken), None)
    return Record(reopened) if reopened else None


def _event_for(node: Node, verdict: Verdict) -> CriterionEvaluated | CriterionReopened | None:
    if verdict == node.verdict or (node.stage == "given_up" and verdict.status != "passed"):
        return None
    if verdict.status != "failed":
        return CriterionEvaluated(verdicts={node.id: verdict})
    is_later = node.verdict is None or node.verdict.commit != verdict.commit
    if verdict.check not in (None, "held") and is_later and node.source != "project":
        verdict = verdict.but(
            evidence=f"Later work broke it. {verdict.evidence}",
            feedback=f"Work on another criterion has broken this one. {verdict.feedback}",
        )
    event = CriterionReopened if node.reopenings < MAX_REOPENINGS else CriterionEvaluated
    return event(verdicts={node.id: verdict})


def _scrutiny(node: Node) -> Scrutiny:
    if node.source == "project":
        return "as_needed" if node.attempts else "mechanical"
    return "full" if node.attempts else "as_needed"


def _is_unchecked(node: Node, head: str) -> bool:
    is_checked = node.checked and node.checked.commit == head
    return node.check is not None and (not is_checked or _may_be_luck(node))


def _may_be_luck(node: Node) -> bool:
    """A pass rests on a command only once that has held twice. A merge has often seen to it."""
    is_proof = node.baseline and node.baseline.outcome == "failed" and not node.is_guard
    return bool(is_proof and node.check and node.check.command and node.holds == 1)


def _is_due(node: Node, run: Run) -> bool:
    verdict, head = node.verdict, run.head
    is_current = verdict and verdict.commit == head and not verdict.awaits_judge
    has_failed_since = node.checked and node.checked.result.outcome != "held"
    if node.stage == "landed" and (_may_be_luck(node) or has_failed_since):
        is_current = False
    if not node.decides_the_run or is_current:
        return False
    # The work on other criteria may have met one that its own attempts could not.
    may_be_met = (
        head != run.base and node.baseline is not None and node.baseline.outcome == "failed"
    )
    return node.stage == "landed" or (
        node.stage == "given_up" and may_be_met and not node.is_steered
    )
