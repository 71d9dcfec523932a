"""Merges an attempt's work onto the head, one attempt at a time."""

from collections.abc import Sequence

from ...kernel.evaluation.verdicts import Verdict
from ...kernel.redaction import redact_text
from ...kernel.text import listed, one_line
from ...kernel.tree.nodes import Node, Work
from ...kernel.workspace.merging import merge
from .brief import protected_paths
from .workbench import Workbench


async def land(
    bench: Workbench, nodes: Sequence[Node], work: Work, verdicts: dict[str, Verdict]
) -> None:
    async with bench.landing:
        head, clash = work.commit, None
        if bench.run.head != work.base:
            bench.board.activity(list(verdicts), "merging")
            head, clash = await _merge(bench, nodes, work)
        if clash:
            verdicts = dict.fromkeys(verdicts, clash)
            await bench.journal.record(
                "attempt.conflicted", attempt=work.attempt, verdicts=verdicts
            )
        else:
            await bench.journal.record(
                "attempt.landed", attempt=work.attempt, verdicts=verdicts, head=head
            )


def commit_message(nodes: Sequence[Node]) -> str:
    body = "\n".join(f"Criterion {node.id}: {node.criterion.description}" for node in nodes)
    return redact_text(f"{one_line(nodes[0].criterion.description, 72)}\n\n{body}\n")


async def _merge(bench: Workbench, nodes: Sequence[Node], work: Work) -> tuple[str, Verdict | None]:
    """The new head, or the old one and why the work does not fit onto it."""

    def clash(problem: str, output: str = "") -> Verdict:
        return Verdict(
            status="failed", evidence=problem, feedback=problem, output=output, commit=work.commit
        )

    repository, head = bench.evaluator.trees.repository, bench.run.head
    merged = await merge(repository, base=work.base, ours=head, theirs=work.commit)
    if merged.tree is None:
        return head, clash(f"Other work landed first, and changed {listed(merged.conflicts)} too.")
    message, files = commit_message(nodes), await bench.evaluator.trees.files(bench.run.base)
    protected = protected_paths(bench.run, [node.id for node in nodes], files)
    commit = await repository.commit(merged.tree, head, message)
    commit = await bench.with_fresh_locks(commit, head, message, protected)
    for check in filter(None, (node.check for node in nodes)):
        result = await bench.evaluator.check(check, commit)
        if result.outcome != "held":
            problem = f"Merged with work that landed first, the check failed: {result.problem}."
            return head, clash(problem, result.output)
    return commit, None
