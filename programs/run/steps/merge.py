"""Merges a batch of attempts, one onto another, onto the work that has landed."""

from ....kernel.redaction import redact_text
from ....kernel.workspace.merging import merge
from .contract import MergeResult, MergeStep
from .worker import Worker


async def merge_work(step: MergeStep, worker: Worker) -> MergeResult:
    repository, tip = worker.trees.repository, step.onto
    commits: dict[int, str] = {}
    conflicts: dict[int, tuple[str, ...]] = {}
    for part in step.parts:
        work, message = part.work, redact_text(part.message)
        merged = await merge(repository, base=work.base, ours=tip, theirs=work.commit)
        if merged.tree:
            commit = await repository.commit(merged.tree, tip, message)
            protected = await worker.protected_paths(part.protection)
            tip = await worker.with_fresh_locks(commit, tip, message, protected)
            commits[work.attempt] = tip
            continue
        if tip != step.onto:
            # The parts before it may never land, so a clash with them alone is no conflict yet.
            merged = await merge(repository, base=work.base, ours=step.onto, theirs=work.commit)
        if merged.conflicts:
            conflicts[work.attempt] = merged.conflicts
    return MergeResult(commits=commits, conflicts=conflicts)
