"""The run, and the criteria, that a command is to show."""

from typing import TYPE_CHECKING

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.home import is_no_project
from ...kernel.text import listed, one_line
from ...kernel.workspace.transaction.plan import open_transactions
from ..run.lookup import all_run_ids, resolve_run

if TYPE_CHECKING:
    from ...kernel.tree.run import Run


async def run_to_show(context: Context, given: str, *, anywhere: bool = True) -> str:
    if open_transactions(context.home.transactions):
        from ..run.delivery.folder import transactions_of

        await transactions_of(context).settle_all()
    # Desktop hosts start our server in the home folder, where no run belongs to the project.
    if given == "latest" and is_no_project(context.cwd):
        given = next(iter(await all_run_ids(context)), given)
    return await resolve_run(context, given, anywhere=anywhere)


def with_parts(run: "Run", criterion: str) -> set[str]:
    """The criterion, and all that it was split into."""
    if criterion not in run.tree.nodes:
        known = listed(map(one_line, run.tree.nodes), 20)
        raise BadInput(
            f"{run.id} has no criterion `{one_line(criterion, 80)}`.", f"It has {known}."
        )
    children = run.tree.nodes[criterion].children
    return {criterion, *(id for child in children for id in with_parts(run, child))}
