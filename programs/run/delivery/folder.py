"""Changes the user's folder for a run, in one transaction with the events that say so."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from ....kernel.context import Context
from ....kernel.errors import Refused
from ....kernel.files import locked, locked_in_turn
from ....kernel.store import Stream
from ....kernel.store.ids import new_id
from ....kernel.text import listed, one_line
from ....kernel.tree.records import open_run
from ....kernel.workspace.applying import Edit
from ....kernel.workspace.edit_plan import plan_edit
from ....kernel.workspace.project import Project
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.transaction.plan import Attributes, TransactionResult
from ....kernel.workspace.transaction.running import Transactions, folder_key

TRIES = 4


class RunEvent(NamedTuple):
    run_id: str
    event_type: str
    payload: dict[str, Any]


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
                await _record_once(context, note["id"], RunEvent(*event))

    return Transactions(context.home, record)


@asynccontextmanager
async def holding_folder(
    context: Context, project: Project, *, wait: bool = True
) -> AsyncGenerator[None]:
    """Be the only command that changes the folder, from the first look at it to the last write."""
    path = context.home.path / "transactions" / f"{folder_key(project.folder)}.turn"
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
    events: Sequence[RunEvent],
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
    note = {"id": id, "events": to_jsonable_python(events)}
    outcome = await transactions_of(context).carry_out(project.root, plan, note)
    if outcome.status == "failed":
        raise Refused(f"Nothing was changed: {one_line(outcome.problem)}.")
    if outcome.status == "interrupted":
        raise Refused("Nothing was changed: the process that wrote was killed.", "Try again.")
    return outcome.status == "done"


async def changed_paths(project: Project, repository: Repository, edit: Edit) -> list[str]:
    return [each.path.removeprefix(project.prefix) for each in await repository.changes(*edit)]


async def _record_once(context: Context, transaction: str, event: RunEvent) -> None:
    last = await context.store.query(
        aggregate_type="run",
        aggregate_id=event.run_id,
        event_type=event.event_type,
        newest_first=True,
        limit=1,
    )
    is_known = await context.store.last(Stream("run", event.run_id))
    if is_known and not (last and last[0].payload.get("transaction") == transaction):
        journal = await open_run(context.store, event.run_id)
        await journal.record(event.event_type, **event.payload, transaction=transaction)
