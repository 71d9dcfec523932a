"""What becomes of an attempt's work by itself: it is checked and judged, and fails or goes on."""

from collections import defaultdict
from collections.abc import Sequence

from ....kernel.evaluation.verdicts import Scrutiny, Verdict
from ....kernel.process.denials import DENIAL_ADVICE
from ....kernel.text import listed
from ....kernel.tree.events import AttemptFailed, AttemptLanded, AttemptQueued
from ....kernel.tree.nodes import Node, Work
from ....kernel.tree.run import Run
from ..steps.contract import CheckStep, JudgeStep
from .batches import Finished
from .decision import Decision, Record
from .evidence import missing_check, verdict_or_step


def finished_work(run: Run) -> list[Finished]:
    """In the order of the attempts."""
    by_attempt = defaultdict[int, list[Node]](list)
    for node in run.tree.nodes.values():
        if node.stage == "checking" and node.work:
            by_attempt[node.work.attempt].append(node)
    groups = (nodes for _, nodes in sorted(by_attempt.items()))
    return [Finished(work, nodes) for nodes in groups if (work := nodes[0].work)]


def evaluate_work(run: Run, attempt: Finished, *, has_queue: bool) -> Decision:
    """The head must not move under a batch, so work lands at once only if there is no queue."""
    work, nodes = attempt
    verdicts = _verdicts(run, nodes, work)
    if not isinstance(verdicts, dict):
        return verdicts.but(criteria=attempt.ids)
    if failed := {id: verdict for id, verdict in verdicts.items() if verdict.status == "failed"}:
        return Record([_failure(run, nodes, work, failed)])
    if run.head == work.base and not has_queue:
        return Record([AttemptLanded(attempt=work.attempt, verdicts=verdicts, head=work.commit)])
    return Record([AttemptQueued(attempt=work.attempt, verdicts=verdicts)])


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
