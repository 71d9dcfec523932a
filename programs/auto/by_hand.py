"""What the user has made of a session's runs without `auto`."""

from ...kernel.context import Context
from ...kernel.tree.records import RUNS
from ..evolve.state import LINEAGES
from .state import Auto


async def passed_by_hand(context: Context, session: Auto) -> str | None:
    """A run that the session last saw unfinished or failed, and that has passed since."""
    if session.phase == "complete" or session.run_id is None:
        return None
    ids = [session.run_id]
    if session.lineage_id and (lineage := await LINEAGES.find(context.store, session.lineage_id)):
        made = reversed([*lineage.generations, *lineage.set_aside])
        ids = [
            each.run_id
            for each in made
            if each.run_id and each.outcome and not each.outcome.approved
        ]
    for run_id in ids:
        if (run := await RUNS.find(context.store, run_id)) and run.status == "completed":
            return run_id
    return None
