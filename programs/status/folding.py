"""The parts of `ooo status` that fold a run's events, and so are slow to import."""

import asyncio

from ...kernel.context import Context
from ...kernel.tree.records import RUNS
from ...kernel.tree.report import shown_run
from ..run.board import Board
from ..run.shared_board import shared_doings
from ..run.summary import view_of
from ..run.views import RunView, save_view

WATCH_SECONDS = 0.2


async def fold_view(context: Context, run_id: str) -> RunView:
    journal = await RUNS.open(context.store, run_id)
    view = await view_of(shown_run(await journal.observe()), context.home, journal.sequence)
    if journal.state.status != "running":
        await save_view(context, view)
    return view


async def watch_run(context: Context, run_id: str) -> None:
    """Shows its progress for as long as it has an owner."""
    journal = await RUNS.open(context.store, run_id)
    board = Board(context.user, journal.state)
    while True:
        run, has_owner = await journal.observe()
        board.update(run)
        if not has_owner:
            return
        if (doings := shared_doings(context.home, run_id)) is not None:
            board.adopt(doings)
        await asyncio.sleep(WATCH_SECONDS)
