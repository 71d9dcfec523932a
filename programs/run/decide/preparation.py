"""Before any work on a criterion: its baseline, a check if it is in prose, and a plan."""

from collections.abc import Collection, Iterator

from ....kernel.evaluation.verdicts import Baseline, Verdict, WrittenCheck
from ....kernel.tree.events import CriterionBaselined, CriterionEvaluated
from ....kernel.tree.nodes import Node
from ....kernel.tree.run import Run
from ..steps.contract import BaselineStep, PlanStep, ReviewCheckStep, Step, WriteChecksStep
from .briefing import hidden_file
from .decision import Decision, Record
from .evidence import seems_met, verdict_or_step
from .invariants import stop_for_broken_invariant

CHECKS_WRITTEN_AT_ONCE = 8


def is_prepared(run: Run) -> bool:
    """Whether attempts may begin. The parts of a criterion that is split are prepared later."""
    tops = (node for node in run.tree.nodes.values() if node.decides_the_run)
    if any(node.baseline is None or node.needs_check for node in tops):
        return False
    return next(_before_first_attempt(run), None) is None


def prepare(run: Run, active: Collection[Step]) -> Decision | None:
    taken = {id for step in active for id in step.criteria}
    nodes = run.tree.nodes.values()
    if unseen := [node for node in nodes if node.baseline is None]:
        node = next((node for node in unseen if node.id not in taken), None)
        return node and BaselineStep(criteria=(node.id,), subject=node)
    if stop := stop_for_broken_invariant(run):
        return stop
    if doubted := next((n for n in nodes if n.id not in taken and _is_doubted(n)), None):
        return ReviewCheckStep(criteria=(doubted.id,), seed=run.seed, node=doubted)
    if in_prose := [node for node in nodes if node.needs_check]:
        if not run.options.has_planner:
            # It was resumed without the model that was to write them.
            return Record([baselined(run, node, Baseline(outcome="no_check")) for node in in_prose])
        # One batch at a time, so that each can agree with the names in those before it.
        is_writing = any(node.id in taken for node in in_prose)
        return None if is_writing else _write_checks(run, in_prose[:CHECKS_WRITTEN_AT_ONCE])
    for decision in _before_first_attempt(run):
        if isinstance(decision, Record) or taken.isdisjoint(decision.criteria):
            return decision
    return None


def baselined(
    run: Run, node: Node, baseline: Baseline, written: WrittenCheck | None = None
) -> CriterionBaselined:
    is_met = baseline.proof or baseline.approval
    is_guard = node.source == "project" or (baseline.outcome == "held" and node.criterion.invariant)
    is_prose = not (node.check or written or node.criterion.verify_exemption_reason)
    return CriterionBaselined(
        criterion=node.id,
        baseline=baseline,
        written=written,
        needs_agent=not (is_met or is_guard),
        needs_check=is_prose and run.options.has_planner and not baseline.approval,
    )


def _is_doubted(node: Node) -> bool:
    """A check that a model wrote is reviewed once: if it is disputed, or fails twice alike."""
    if node.source != "model" or node.is_reviewed or node.stage not in ("open", "given_up"):
        return False
    if not (node.work and node.has_failed_its_check):
        return False
    return bool(node.work.dispute) or node.has_failed_twice_alike


def _write_checks(run: Run, nodes: list[Node]) -> WriteChecksStep:
    ids = tuple(node.id for node in nodes)
    others = tuple(node for node in run.tree.nodes.values() if node.id not in ids)
    return WriteChecksStep(
        criteria=ids, seed=run.seed, nodes=tuple(nodes), others=others, hidden=hidden_file(run)
    )


def _before_first_attempt(run: Run) -> Iterator[Decision]:
    """What may be met already is evaluated, and needs no agent if it is. The rest is planned."""
    if run.planned or run.attempts or any(node.is_steered for node in run.tree.nodes.values()):
        return
    open_nodes = [node for node in run.tree.nodes.values() if node.stage == "open"]
    is_settled = True
    for node in (each for each in open_nodes if _may_be_met(run, each)):
        found = verdict_or_step(run, node, run.head, "as_needed")
        if not isinstance(found, Verdict):
            is_settled = False
            yield found
        elif found.status == "passed":
            is_settled = False
            yield Record([CriterionEvaluated(verdicts={node.id: found})])
    # Criteria with the same check share an attempt in any case.
    pieces = dict.fromkeys(node.check or node.id for node in open_nodes if not node.is_guard)
    if is_settled and run.options.has_planner and len(pieces) > 1:
        ids = tuple(node.id for node in open_nodes)
        yield PlanStep(
            criteria=ids, seed=run.seed, nodes=tuple(open_nodes), hidden=hidden_file(run)
        )


def _may_be_met(run: Run, node: Node) -> bool:
    is_inherited = node.criterion.description in run.inherited
    return is_inherited or (run.options.has_judge and seems_met(node))
