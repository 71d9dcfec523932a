"""What becomes of an attempt's work: it is checked, judged, merged and checked again, and lands."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from ....kernel.evaluation.verdicts import Scrutiny, Verdict
from ....kernel.process.denials import DENIAL_ADVICE
from ....kernel.text import listed
from ....kernel.tree.events import AttemptConflicted, AttemptFailed, AttemptLanded
from ....kernel.tree.nodes import Merged, Node, Work
from ....kernel.tree.run import Run
from ..steps.contract import CheckStep, JudgeStep, MergeStep
from .briefing import commit_message, protection_of
from .decision import Decision, Record
from .evidence import missing_check, verdict_or_step


def finished_work(run: Run, taken: Collection[str]) -> list[list[Node]]:
    """The criteria of each attempt whose agent has finished, and for which no step is active."""
    by_attempt = defaultdict[int, list[Node]](list)
    for node in run.tree.nodes.values():
        if node.stage == "checking" and node.work and node.id not in taken:
            by_attempt[node.work.attempt].append(node)
    return [nodes for _, nodes in sorted(by_attempt.items())]


def land_work(run: Run, nodes: Sequence[Node], *, is_merging: bool) -> Decision | None:
    """None while it waits for its turn: the head must not move under work that is being merged."""
    work, ids = nodes[0].work, tuple(node.id for node in nodes)
    assert work
    if merged := _current_merge(run, nodes[0]):
        return _land_merged(run, nodes, work, merged.commit)
    verdicts = _verdicts(run, nodes, work)
    if not isinstance(verdicts, dict):
        return verdicts.but(criteria=ids)
    if failed := {id: verdict for id, verdict in verdicts.items() if verdict.status == "failed"}:
        return Record([_failure(run, nodes, work, failed)])
    if is_merging or any(_current_merge(run, node) for node in run.tree.nodes.values()):
        return None
    if run.head == work.base:
        return Record([AttemptLanded(attempt=work.attempt, verdicts=verdicts, head=work.commit)])
    return MergeStep(
        criteria=ids,
        work=work,
        onto=run.head,
        protection=protection_of(run, nodes),
        message=commit_message(nodes),
        verdicts=verdicts,
    )


def conflict(ids: Sequence[str], work: Work, problem: str, output: str = "") -> AttemptConflicted:
    verdict = Verdict(
        status="failed", evidence=problem, feedback=problem, output=output, commit=work.commit
    )
    return AttemptConflicted(attempt=work.attempt, verdicts=dict.fromkeys(ids, verdict))


def _verdicts(
    run: Run, nodes: Sequence[Node], work: Work
) -> dict[str, Verdict] | CheckStep | JudgeStep:
    """Where a check fails, none of the attempt lands, so no judge is paid to read it."""
    if step := next(filter(None, (missing_check(run, node, work.commit) for node in nodes)), None):
        return step
    failing = [node for node in nodes if node.checked and node.checked.result.outcome != "held"]
    scrutiny: Scrutiny = "mechanical" if failing else "as_needed"
    verdicts: dict[str, Verdict] = {}
    for node in failing or nodes:
        found = verdict_or_step(run, node, work.commit, scrutiny)
        if not isinstance(found, Verdict):
            return found
        # A check that held before the hint does not show that the work on the hint is whole.
        is_good = found.status == "passed" and not (node.is_steered and work.fault)
        verdicts[node.id] = found if is_good else _with_notes(found, work)
    return verdicts


def _failure(
    run: Run, nodes: Sequence[Node], work: Work, failed: dict[str, Verdict]
) -> AttemptFailed:
    out_of_retries = (node for node in run.nodes(failed) if node.failures >= run.options.retries)
    # A group gets one retry as a whole. After that, those that fail go their own ways.
    has_had_it = any(node.failures for node in nodes)
    is_dead_end = any(verdict.is_dead_end for verdict in failed.values())
    return AttemptFailed(
        attempt=work.attempt,
        verdicts=failed,
        spared=tuple(node.id for node in nodes if node.id not in failed),
        given_up=tuple(node.id for node in out_of_retries),
        ungrouped=tuple(failed) if has_had_it or is_dead_end else (),
    )


def _current_merge(run: Run, node: Node) -> Merged | None:
    return node.merged if node.merged and node.merged.onto == run.head else None


def _land_merged(run: Run, nodes: Sequence[Node], work: Work, commit: str) -> Decision:
    ids = tuple(node.id for node in nodes)
    for node in nodes:
        if step := missing_check(run, node, commit):
            return step.but(criteria=ids)
        if node.checked and (result := node.checked.result).outcome != "held":
            problem = f"Merged with work that landed first, the check failed: {result.problem}."
            return Record([conflict(ids, work, problem, result.output)])
    verdicts = {node.id: node.merged.verdict for node in nodes if node.merged}
    return Record([AttemptLanded(attempt=work.attempt, verdicts=verdicts, head=commit)])


def _with_notes(verdict: Verdict, work: Work) -> Verdict:
    """A verdict that is no pass, with what is known of the attempt itself."""
    if work.put_back:
        note = f"The agent's changes to protected paths were put back: {listed(work.put_back)}."
        verdict = verdict.but(evidence=f"{verdict.evidence} {note}")
    if work.left_out:
        note = f"Left out, being ignored output or outside the project: {listed(work.left_out)}."
        feedback = f"{verdict.feedback} {note}".strip()
        verdict = verdict.but(evidence=f"{verdict.evidence} {note}", feedback=feedback)
    if work.denial and DENIAL_ADVICE not in verdict.evidence:
        note = f"The agent met: {work.denial}. {DENIAL_ADVICE}."
        verdict = verdict.but(evidence=f"{verdict.evidence} {note}")
    if work.fault:
        # Half-done work lands only on evidence that it is good.
        note = f"The agent did not finish: {work.fault}."
        evidence, feedback = f"{verdict.evidence} {note}", f"{verdict.feedback} {note}".strip()
        verdict = verdict.but(status="failed", evidence=evidence, feedback=feedback)
    return verdict
