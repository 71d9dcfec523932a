"""What a further attempt starts from, and whether a resumed run needs one at all."""

from collections.abc import Sequence

from ....kernel.evaluation.verdicts import Verdict
from ....kernel.tree.events import AttemptRevived, CriterionEvaluated
from ....kernel.tree.nodes import Node, Work
from ....kernel.tree.run import Run
from .decision import Decision, Record
from .evidence import missing_check, verdict_or_step


def last_work(nodes: Sequence[Node]) -> Work | None:
    """None if it changed nothing."""
    works = (node.work for node in nodes if node.work)
    work = max(works, key=lambda each: each.attempt, default=None)
    return work if work and work.commit != work.base else None


def work_to_build_on(nodes: Sequence[Node]) -> Work | None:
    """The last attempt's, unless that work was itself the trouble."""
    if (work := last_work(nodes)) is None or work.is_unfinished:
        return work
    return None if work.is_dead_end or any(map(_needs_a_new_approach, nodes)) else work


def recheck(run: Run, nodes: Sequence[Node]) -> Decision | None:
    """After a resume: the user may have mended the cause. None if an agent is needed."""
    if not all(node.needs_recheck for node in nodes):
        return None
    work = work_to_build_on(nodes)
    if work and not work.is_unfinished and any(node.has_failed_its_check for node in nodes):
        return _recheck_work(run, nodes, work)
    return next(filter(None, (_recheck_head(run, node) for node in nodes)), None)


def _recheck_work(run: Run, nodes: Sequence[Node], work: Work) -> Decision | None:
    ids = tuple(node.id for node in nodes)
    if any(node.work != work for node in nodes):
        return None
    for node in nodes:
        if step := missing_check(run, node, work.commit):
            return step.but(criteria=ids)
        if node.checked and node.checked.result.outcome != "held":
            return None
    return Record([AttemptRevived(criteria=ids)])


def _recheck_head(run: Run, node: Node) -> Decision | None:
    """On a tree that holds no work, the baseline has said all that a check can."""
    # Other work may land meanwhile. That is no reason to begin again.
    commit = node.checked.commit if node.checked else run.head
    if commit == run.base or node.check is None or node.is_steered:
        return None
    found = verdict_or_step(run, node, commit, "as_needed")
    if not isinstance(found, Verdict):
        return found
    is_met = found.status == "passed"
    return Record([CriterionEvaluated(verdicts={node.id: found})]) if is_met else None


def _needs_a_new_approach(node: Node) -> bool:
    return node.conflicted or node.has_fresh_advice or node.has_failed_twice_alike
