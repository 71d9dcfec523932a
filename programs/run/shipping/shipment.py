"""Holds a run and those that it follows, asks the user, and makes their commit."""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple

from ....kernel.context import Context, User
from ....kernel.errors import NotConfirmed, Refused
from ....kernel.redaction import redact_prompt
from ....kernel.redaction.project import learn_project_secrets
from ....kernel.text import counted, listed, one_line
from ....kernel.tree.events import RunCommitted
from ....kernel.tree.records import RUNS, RunJournal
from ....kernel.tree.report import report_run
from ....kernel.tree.run import Committed, Run
from ....kernel.workspace.committing import commit_tree, require_git_at_rest
from ..delivery.applying import apply_run
from ..delivery.finding import find_run, follow_project, require_folder
from ..delivery.folder import change_lines, holding_folder
from ..delivery.storage import work_of
from .message import applied_evidence
from .pending import PendingCommit, pending_commit

_LISTED_FILES = 40


class Shipment(NamedTuple):
    context: Context
    journals: list[RunJournal]
    """The run's is the last."""
    message: str | None
    """The user's own."""

    @property
    def chain(self) -> list[Run]:
        return [each.state for each in self.journals]

    @property
    def run(self) -> Run:
        return self.journals[-1].state

    async def pending(self) -> PendingCommit | None:
        found = await pending_commit(self.context, self.chain)
        if found:
            await require_git_at_rest(self.run.project)
        if found and self.message:
            return found._replace(message=redact_prompt(self.message))
        return found

    async def commit(self, pending: PendingCommit) -> tuple[str, PendingCommit]:
        """Applies the work first if need be. Returns the new commit, and what went into it."""
        context, project = self.context, self.run.project
        if not self.run.applied:
            paths = await apply_run(context, self.journals[-1], is_asked=True)
            context.user.tell(f"Applied the work to your folder: {counted(len(paths), 'file')}.")
            pending = await self.pending() or pending
        repository = work_of(context.home, self.run)
        async with holding_folder(context, project):
            made = await commit_tree(
                project, repository, pending.parent, pending.tree, pending.message
            )
        included = {run.id for run in pending.runs}
        for journal in (each for each in self.journals if each.state.id in included):
            committed = Committed(commit=made.id, applications=len(journal.state.applications))
            await journal.record(RunCommitted(committed=committed))
        if by_hooks := made.changed_by_hooks:
            paths = listed(map(one_line, by_hooks), 20)
            context.user.tell(f"Your hooks changed {paths} after the checks had run.")
        changes = await repository.changes(pending.parent or await repository.empty_tree(), made.id)
        return made.id, pending._replace(changes=changes)


@asynccontextmanager
async def shipment_of(
    context: Context, given: str | None, message: str | None
) -> AsyncGenerator[Shipment]:
    async with AsyncExitStack() as leases:
        journals: list[RunJournal] = []
        id = await find_run(context, given or "latest")
        while id and await RUNS.exists(context.store, id):
            await leases.enter_async_context(context.store.leases.hold(id))
            journals.insert(0, await RUNS.open(context.store, id))
            await follow_project(context, journals[0])
            id = journals[0].state.follows
        run = journals[-1].state
        await require_folder(context, run)
        learn_project_secrets(run.project.root)
        _require_shippable(run)
        _require_not_undone([each.state for each in journals])
        if unmet := [each.id for each in applied_evidence(run).results if not each.is_met]:
            context.user.tell(f"Warning: these criteria have not passed: {listed(unmet, 20)}.")
        yield Shipment(context, journals, message if message and message.strip() else None)


def _require_shippable(run: Run) -> None:
    if not run.project.git_dir:
        raise Refused(f"{run.project.folder} was in no git repository when {run.id} began.")
    if run.options.in_place:
        raise Refused(
            f"{run.id} worked in place, so its work cannot be told from your own edits.",
            "Look through `git diff`, and commit it yourself.",
        )
    if run.offered == run.base and not run.follows:
        raise Refused(f"{run.id} has no work to commit.")
    if run.status != "completed" and not run.applied:
        unmet = listed((each.id for each in report_run(run).unmet), 20) or "it has not finished"
        raise Refused(
            f"{run.id} has not passed ({unmet}), and its work is not applied.",
            f"To commit what it has all the same, take that first: ooo apply {run.id}",
        )


def _require_not_undone(chain: list[Run]) -> None:
    """The last run's verdicts are of all of their work together."""
    for number, run in enumerate(chain):
        if run.is_undone:
            earlier = f" To ship only what came before it, name {chain[number - 1].id}." * bool(
                number
            )
            raise Refused(
                f"The work of {run.id} was undone.",
                f"To bring it back: ooo apply {run.id}.{earlier}",
            )


def file_lines(pending: PendingCommit) -> list[str]:
    lines = change_lines(pending.changes)
    rest = len(lines) - _LISTED_FILES
    return lines[:_LISTED_FILES] + ([f"  and {rest:,} more"] if rest > 0 else [])


async def require_consent(user: User, facts: str, question: str, outcome: str) -> None:
    """The facts are part of the question, since an MCP host shows the person nothing else."""
    if not user.present:
        user.tell(facts)
        hint = "There is no terminal to ask on. To agree beforehand, pass --yes."
        raise NotConfirmed(outcome, hint, f"{facts}\n{question}")
    if not await user.confirm(f"{facts}\n\n{question}"):
        raise Refused(f"Declined. {outcome}")
