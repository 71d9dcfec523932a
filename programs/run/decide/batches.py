"""Work that is good by itself waits in a queue, and is merged and checked in batches.

A batch is whatever waits when the last one has ended. Its attempts are merged one onto another,
and all of their checks run side by side on the last commit. If one fails there, the batch is
halved. Only an attempt that fails in a batch of its own is sent back.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ....kernel.evaluation.verdicts import Verdict
from ....kernel.text import listed
from ....kernel.tree.events import (
    AttemptConflicted,
    AttemptLanded,
    AttemptMerged,
    BatchHalved,
    RunEvent,
)
from ....kernel.tree.nodes import Node, Work
from ....kernel.tree.run import Run
from ..steps.contract import MergePart, MergeResult, MergeStep
from .briefing import commit_message, protection_of
from .decision import Decision, Record
from .evidence import missing_check

# A step must fit into one message to a worker.
LARGEST_BATCH = 128


class Finished(NamedTuple):
    """An attempt whose agent has ended, and whose work has neither landed nor failed."""

    work: Work
    nodes: Sequence[Node]

    @property
    def ids(self) -> tuple[str, ...]:
        return tuple(node.id for node in self.nodes)

    @property
    def is_queued(self) -> bool:
        return self.nodes[0].queued is not None

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {node.id: node.queued for node in self.nodes if node.queued}


class _Link(NamedTuple):
    attempt: Finished
    commit: str


def advance_queue(run: Run, queue: Sequence[Finished], taken: Collection[str]) -> Decision | None:
    """`queue` is in the order of the attempts. The head never moves under an active step of it."""
    limit = _batch_limit(run)
    if batch := _merged_onto_head(run, queue)[:limit]:
        return _check_batch(run, batch, taken)
    if not queue or any(each.nodes[0].id in taken for each in queue):
        return None
    if fitting := next((each for each in queue if each.work.base == run.head), None):
        return Record([_landed(fitting, fitting.work.commit)])
    parts = [
        MergePart(
            criteria=each.ids,
            work=each.work,
            protection=protection_of(run, each.nodes),
            message=commit_message(each.nodes),
        )
        for each in queue[:limit]
    ]
    ids = tuple(id for part in parts for id in part.criteria)
    return MergeStep(criteria=ids, onto=run.head, parts=tuple(parts))


def after_merge(run: Run, step: MergeStep, result: MergeResult) -> list[RunEvent]:
    """A part that the result does not name stays in the queue."""
    events: list[RunEvent] = []
    onto = step.onto
    for part in step.parts:
        number, attempt = part.work.attempt, Finished(part.work, run.nodes(part.criteria))
        if commit := result.commits.get(number):
            verdicts = attempt.verdicts
            events.append(
                AttemptMerged(attempt=number, onto=onto, commit=commit, verdicts=verdicts)
            )
            onto = commit
        elif paths := result.conflicts.get(number):
            problem = f"Other work landed first, and changed {listed(paths)} too."
            events.append(_conflict(attempt, problem))
    return events


def _batch_limit(run: Run) -> int:
    """It grows back only by what lands, so failed batches cost a few checks for each criterion."""
    if run.halved_to is None:
        return LARGEST_BATCH
    return min(LARGEST_BATCH, run.halved_to + run.landed_since_halving)


def _merged_onto_head(run: Run, queue: Sequence[Finished]) -> list[_Link]:
    """What was merged onto an attempt that has been sent back is not among these."""
    links: list[_Link] = []
    tip = run.head
    for attempt in queue:
        if (merged := attempt.nodes[0].merged) and merged.onto == tip:
            tip = merged.commit
            links.append(_Link(attempt, tip))
    return links


def _check_batch(run: Run, batch: Sequence[_Link], taken: Collection[str]) -> Decision | None:
    tip = batch[-1].commit
    failures = {
        node.id: node.checked.result
        for attempt, _ in batch
        for node in attempt.nodes
        if node.checked and node.checked.commit == tip and node.checked.result.outcome != "held"
    }
    free = [attempt for attempt, _ in batch if attempt.nodes[0].id not in taken]
    for attempt in () if failures else free:
        for node in attempt.nodes:
            if step := missing_check(run, node, tip):
                return step.but(criteria=attempt.ids)
    if len(free) < len(batch):
        return None
    if not failures:
        return Record([_landed(attempt, commit) for attempt, commit in batch])
    if len(batch) > 1:
        attempts = tuple(attempt.work.attempt for attempt in free)
        size = (len(batch) + 1) // 2
        return Record([BatchHalved(attempts=attempts, failed=tuple(failures), size=size)])
    result = next(iter(failures.values()))
    problem = f"Merged with work that landed first, the check failed: {result.problem}."
    return Record([_conflict(free[0], problem, result.output)])


def _landed(attempt: Finished, head: str) -> AttemptLanded:
    return AttemptLanded(attempt=attempt.work.attempt, verdicts=attempt.verdicts, head=head)


def _conflict(attempt: Finished, problem: str, output: str = "") -> AttemptConflicted:
    work = attempt.work
    verdict = Verdict(
        status="failed", evidence=problem, feedback=problem, output=output, commit=work.commit
    )
    return AttemptConflicted(attempt=work.attempt, verdicts=dict.fromkeys(attempt.ids, verdict))
