"""Finds out how a criterion stands before any work."""

from ....kernel.evaluation.comparison import early_failure
from ....kernel.evaluation.evidence import (
    find_baseline,
    why_it_cannot_start,
    why_nothing_is_excused,
)
from ....kernel.evaluation.memory import Memory
from ....kernel.evaluation.verdicts import Baseline, Subject
from ..left_out import require_nothing_missing
from .contract import BaselineResult, BaselineStep
from .worker import Worker


async def baseline(
    step: BaselineStep, worker: Worker, memory: Memory, *, has_judge: bool
) -> BaselineResult:
    async def baseline_of(subject: Subject) -> Baseline:
        return await find_baseline(
            subject, worker.base, worker.checker, memory, has_judge=has_judge
        )

    subject = step.subject
    is_prose = subject.check is None and subject.source == "seed"
    written = await memory.written_check(subject.criterion) if is_prose else None
    if written and written.check:
        found = await baseline_of(subject.but(check=written.check))
        # An earlier run's check is of use if it still fails, or is known to have failed.
        if found.outcome == "failed" or found.proof:
            return BaselineResult(baseline=found, written=written)
    found = await baseline_of(subject)
    if subject.check and subject.source != "project" and found.outcome != "held":
        failure = await worker.checker.baseline(subject.check, worker.base)
        return BaselineResult(baseline=found, early_failure=early_failure(subject, failure))
    if subject.source != "project" or subject.is_detected or found.outcome == "held":
        return BaselineResult(baseline=found)
    # A command of the project's that fails only because of the copy would guard nothing.
    assert subject.check
    if worker.copies:
        timeout = worker.checker.timeout
        await require_nothing_missing(worker.copies, subject.check, worker.base, timeout)
    failure = await worker.checker.baseline(subject.check, worker.base)
    cannot_start = why_it_cannot_start(failure) or why_nothing_is_excused(subject.check, failure)
    return BaselineResult(baseline=found, denial=failure.denial, cannot_start=cannot_start)
