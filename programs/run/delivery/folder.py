"""Changes the user's folder for a run, in one transaction with the events that say so."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

from ....kernel.context import Context
from ....kernel.errors import Refused
from ....kernel.files import locked, locked_in_turn
from ....kernel.store.ids import new_id
from ....kernel.text import listed, one_line
from ....kernel.tree.events import RunApplied, RunUndone
from ....kernel.tree.records import RUNS
from ....kernel.workspace.applying import Edit
from ....kernel.workspace.changes import ABSENT, Change
from ....kernel.workspace.edit_plan import plan_edit
from ....kernel.workspace.project import Project
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.transaction.plan import Attributes, TransactionResult
from ....kernel.workspace.transaction.running import Transactions, folder_key

TRIES = 4


class FolderEvent(NamedTuple):
    """To be recorded in a run once the folder has changed, even if we are killed before that."""

    run_id: str
    event: RunApplied | RunUndone

    @classmethod
    def from_json(cls, run_id: str, event_type: str, payload: object) -> "FolderEvent":
        shape = RunApplied if event_type == RunApplied.TYPE else RunUndone
        return cls(run_id, shape.model_validate(payload))

    def to_json(self) -> list[object]:
        return [self.run_id, self.event.TYPE, self.event.to_json()]


class Clash(Refused):
    """The folder has moved, and the work conflicts with it or fails its checks there."""

    def __init__(self, message: str, run_id: str, by_hand: str) -> None:
        redo = f"To have the agent redo it on your folder as it is: ooo apply --resolve {run_id}"
        super().__init__(message, f"{redo}\n{by_hand}")


class KeepsChanging(Refused):
    def __init__(self, project: Project) -> None:
        super().__init__(
            f"Nothing was changed: files in {project.folder} keep changing.",
            "Stop what writes to them, and try again.",
        )


def transactions_of(context: Context) -> Transactions:
    async def record(note: dict[str, Any] | None, outcome: TransactionResult) -> None:
        if outcome.status == "interrupted":
            context.user.tell("A change to your folder was cut off, and has been taken back.")
        if outcome.left:
            left = listed(map(one_line, outcome.left), 20)
            context.user.tell(
                f"These have been edited since, and were left as they are: {left}. "
                "An older file that one of them displaced is kept as *.orig."
            )
        if note and outcome.status == "done":
            for event in note["events"]:
                await _record_once(context, note["id"], FolderEvent.from_json(*event))

    return Transactions(context.home, record)


@asynccontextmanager
async def holding_folder(
    context: Context, project: Project, *, wait: bool = True
) -> AsyncGenerator[None]:
    """Be the only command that changes the folder, from the first look at it to the last write."""
    path = context.home.transactions / f"{folder_key(project.folder)}.turn"
    async with AsyncExitStack() as stack:
        try:
            stack.enter_context(locked(path, wait=False))
        except BlockingIOError:
            busy = f"{project.folder} is in use by another process."
            if not wait:
                raise Refused(busy, "Wait for it to end.") from None
            context.user.tell(f"{busy} Waiting for it.")
            await stack.enter_async_context(locked_in_turn(path))
        await transactions_of(context).settle(project.root)
        yield


async def change_folder(
    context: Context,
    project: Project,
    repository: Repository,
    edit: Edit,
    events: Sequence[FolderEvent],
    remembered: Mapping[str, Attributes],
) -> bool:
    """False, with nothing changed, if a file was saved meanwhile and `edit` must be made anew.

    The events go straight to the store, so a journal of those runs must catch up.
    """
    plan = await plan_edit(repository, project.root, edit, remembered)
    id = new_id("change")
    if not plan.steps:
        for event in events:
            await _record_once(context, id, event)
        return True
    note = {"id": id, "events": [event.to_json() for event in events]}
    outcome = await transactions_of(context).carry_out(project.root, plan, note)
    if outcome.status == "failed":
        raise Refused(f"Nothing was changed: {one_line(outcome.problem)}.")
    if outcome.status == "interrupted":
        raise Refused("Nothing was changed: the process that wrote was killed.", "Try again.")
    return outcome.status == "done"


async def changed_paths(project: Project, repository: Repository, edit: Edit) -> list[str]:
    return [each.path.removeprefix(project.prefix) for each in await repository.changes(*edit)]


def change_lines(changes: Sequence[Change], prefix: str = "") -> list[str]:
    """For changes that are still to be made."""
    lines: list[str] = []
    for path, old, new in changes:
        note = " (new)" if old.mode == ABSENT else " (deleted)" if new.mode == ABSENT else ""
        lines.append(f"  {one_line(path.removeprefix(prefix))}{note}")
    return lines


async def _record_once(context: Context, transaction: str, pending: FolderEvent) -> None:
    run_id, event = pending
    last = await context.store.query(
        aggregate_type=RUNS.kind,
        aggregate_id=run_id,
        event_type=event.TYPE,
        newest_first=True,
        limit=1,
    )
    is_recorded = last and last[0].payload.get("transaction") == transaction
    if not is_recorded and await RUNS.exists(context.store, run_id):
        journal = await RUNS.open(context.store, run_id)
        await journal.record(event.but(transaction=transaction))
