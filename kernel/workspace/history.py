"""Which of the store's runs and sessions belong to the project that the user stands in."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..store import EventStore, StoredEvent
from .folders import folders_around, identity_of
from .placements import runs_elsewhere

_PAGE = 50


@dataclass(frozen=True)
class Here:
    folders: list[Path]
    """The current one first."""
    identities: list[str]

    @classmethod
    def at(cls, folder: Path) -> "Here":
        folders = folders_around(folder)
        return cls(folders, [identity_of(each) for each in folders])

    def root_of(self, root: Path, identity: str) -> Path:
        """Where a project is now, which differs if it has been renamed to here."""
        if identity and identity in self.identities and identity_of(root) != identity:
            return self.folders[self.identities.index(identity)]
        return root

    def distance_to(self, root: Path, prefix: str) -> int | None:
        """0 for this folder, more for those above it, and most for those below in its repository.

        Its siblings are other projects.
        """
        folder = root / prefix
        if folder in self.folders:
            return self.folders.index(folder)
        is_below = root in self.folders and folder.is_relative_to(self.folders[0])
        return len(self.folders) if is_below else None

    def shares_project(self, folder: Path) -> bool:
        """For what knows only the folder that it was started in."""
        if not folder.is_dir():
            return True
        return folder.resolve() in self.folders or self.folders[0] in folders_around(folder)


async def ids_in_project(store: EventStore, kind: str, folder: Path) -> AsyncIterator[str]:
    """This machine's, of the nearest project that has any, newest first."""
    here, by_distance = Here.at(folder), defaultdict[int, list[str]](list)
    async for id, started in beginnings(store, kind):
        if (distance := _distance(here, started)) is not None:
            by_distance[distance].append(id)
        if distance == 0:
            yield id
    if by_distance and (nearest := min(by_distance)):
        for id in by_distance[nearest]:
            yield id


async def folder_of(store: EventStore, kind: str, id: str) -> Path:
    """The project of a run or a session, as it was last named."""
    events = await store.query(aggregate_id=id, event_type=f"{kind}.started")
    events += await _moves(store, kind, id)
    project = events[-1].payload["project"]
    return Path(project["root"], project["prefix"])


async def project_roots(store: EventStore, kind: str) -> set[Path]:
    return {Path(started["project"]["root"]) async for _, started in beginnings(store, kind)}


async def beginnings(store: EventStore, kind: str) -> AsyncIterator[tuple[str, dict[str, Any]]]:
    """This machine's ids, newest first, each with its first event and its project's last name."""
    moved: dict[str, dict[str, Any]] = {}
    for event in await _moves(store, kind):
        moved[event.aggregate_id] = moved.get(event.aggregate_id, {}) | event.payload
    elsewhere = await runs_elsewhere(store) if kind == "run" else {}
    offset = 0
    while events := await store.query(
        event_type=f"{kind}.started", newest_first=True, limit=_PAGE, offset=offset
    ):
        offset += len(events)
        for event in events:
            if event.aggregate_id not in elsewhere:
                yield event.aggregate_id, {**event.payload, **moved.get(event.aggregate_id, {})}


async def _moves(store: EventStore, kind: str, id: str | None = None) -> list[StoredEvent]:
    types = [f"{kind}.moved", *([f"{kind}.taken_over"] if store.machine else [])]
    events = [e for type in types for e in await store.query(aggregate_id=id, event_type=type)]
    return sorted(events, key=lambda event: event.sequence)


def _distance(here: Here, started: Mapping[str, Any]) -> int | None:
    """Last come sessions of no project, then those whose folder is gone and may be this one now."""
    if not (project := started.get("project")):
        return len(here.folders) + 1
    identity = started["origin"]["identity"] if started.get("origin") else ""
    root = here.root_of(Path(project["root"]), identity)
    if (distance := here.distance_to(root, project["prefix"])) is not None:
        return distance
    return None if identity or root.exists() else len(here.folders) + 2
