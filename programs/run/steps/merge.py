"""Merges an attempt's work onto work that has landed since it began."""

from ....kernel.redaction import redact_text
from ....kernel.workspace.merging import merge
from .contract import MergeResult, MergeStep
from .worker import Worker


async def merge_work(step: MergeStep, worker: Worker) -> MergeResult:
    repository, message = worker.trees.repository, redact_text(step.message)
    merged = await merge(repository, base=step.work.base, ours=step.onto, theirs=step.work.commit)
    if merged.tree is None:
        return MergeResult(commit=None, conflicts=merged.conflicts)
    commit = await repository.commit(merged.tree, step.onto, message)
    protected = await worker.protected_paths(step.protection)
    return MergeResult(commit=await worker.with_fresh_locks(commit, step.onto, message, protected))
