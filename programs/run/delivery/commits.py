"""Makes the commits for a run's branch, as the run's `commit_policy` asks."""

from contextlib import suppress

from ....kernel.redaction import redact_text
from ....kernel.text import one_line
from ....kernel.tree.run import Run
from ....kernel.workspace.applying import Edit
from ....kernel.workspace.branches import NoBranch
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.work_alone import work_alone


def wants_branch(run: Run) -> bool:
    return run.options.flags.get("commit_policy") != "none"


async def commit_work(run: Run, repository: Repository, users_head: str | None) -> str:
    """Returns the branch's tip, which holds the same files under every policy."""

    async def tree_at(commit: str) -> str:
        work = Edit(run.base, commit)
        return await work_alone(run.project, repository, users_head, work, run.seed.artifacts)

    final_tree, tip = await tree_at(run.offered), users_head
    if run.options.flags.get("commit_policy") == "ac_checkpoint":
        for commit in await _landed_commits(run, repository):
            # A step that would expose the user's uncommitted files is folded into the next one.
            with suppress(NoBranch):
                message = await repository.git.line("log", "-1", "--format=%B", commit)
                tip = await repository.commit(await tree_at(commit), tip, redact_text(message))
    # After the last checkpoint nothing differs, and then this adds no commit.
    return await repository.commit(final_tree, tip, _whole_message(run))


async def _landed_commits(run: Run, repository: Repository) -> list[str]:
    """One for each attempt whose work is offered, oldest first."""
    span = f"{run.base}..{run.offered}"
    return (await repository.git.line("rev-list", "--first-parent", "--reverse", span)).split()


def _whole_message(run: Run) -> str:
    nodes = (node for node in run.tree.nodes.values() if node.attempts and node.stage == "landed")
    body = "\n".join(f"Criterion {node.id}: {node.criterion.description}" for node in nodes)
    return f"{one_line(redact_text(run.seed.goal), 72)}\n\n{redact_text(body)}\n"
