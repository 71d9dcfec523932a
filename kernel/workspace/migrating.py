"""Brings a home's history into a shared store, and says there whose runs they are."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import Refused
from ..files import locked_in_turn
from ..home import Home
from ..settings import Settings
from ..store import EventStore, open_store
from ..store.opening import Tell, open_shared_store
from ..text import listed
from .history import beginnings
from .placements import ProjectNames, names_of, place_run

if TYPE_CHECKING:
    from ..store.postgres.copying import Copied


async def migrate_home(home: Home, settings: Settings, tell: Tell) -> "Copied":
    opening = open_shared_store(home, settings, tell)
    from ..store.postgres.copying import Copied, copy_history

    async with opening as target, locked_in_turn(home.path / "migration.lock"):
        if not home.events.exists():
            return Copied(0, 0, set(), "", set())
        async with open_store(home.events, as_it_is_now=True) as source:
            await _require_no_owner(source)
            known: dict[Path, ProjectNames] = {}
            async for id, started in beginnings(source, "run"):
                root = Path(started["project"]["root"])
                known[root] = known.get(root) or await names_of(root)
                await place_run(target, id, started["project"]["prefix"], known[root])
            return await copy_history(source, target)


async def _require_no_owner(source: EventStore) -> None:
    """Other machines would take such a run for dead, while it went on in the source."""
    ids = await source.ids("run.started")
    if live := [id for id in ids if await source.leases.is_held(id)]:
        raise Refused(f"Nothing was copied: {listed(live)} is under way.", "Let it end first.")
