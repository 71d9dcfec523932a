"""Reads runs from the store."""

from ..store import EventStore, Stream
from ..store.journal import Journal
from .folding import fold
from .run import Run

RunJournal = Journal[Run]


async def run_ids(store: EventStore) -> list[str]:
    """Newest first."""
    return await store.ids("run.started")


async def open_run(store: EventStore, run_id: str) -> RunJournal:
    journal = Journal(store, Stream("run", run_id), fold)
    await journal.load(Run)
    return journal


async def load_run(store: EventStore, run_id: str) -> Run:
    return (await open_run(store, run_id)).state
