"""Which of the store's runs and sessions belong to the project that the user stands in."""

from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .store import EventStore
from .workspace.origin import folders_around, identity_of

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

    def is_in(self, root: Path, prefix: str) -> bool:
        """In the project, or above it in its repository. Its siblings are other projects."""
        folder = root / prefix
        is_above = root in self.folders and folder.is_relative_to(self.folders[0])
        return folder in self.folders or is_above

    def shares_project(self, folder: Path) -> bool:
        """For what knows only the folder that it was started in."""
        if not folder.is_dir():
            return True
        return folder.resolve() in self.folders or self.folders[0] in folders_around(folder)


async def ids_in_project(store: EventStore, kind: str, folder: Path) -> AsyncIterator[str]:
    """Newest first. If it has none, those whose folder is gone and may have become this one."""
    here, is_any_here, homeless = Here.at(folder), False, list[str]()
    async for id, started in _beginnings(store, kind):
        belongs = _belongs(here, started)
        if belongs:
            is_any_here = True
            yield id
        elif belongs is None:
            homeless.append(id)
    for id in () if is_any_here else homeless:
        yield id


async def folder_of(store: EventStore, kind: str, id: str) -> Path:
    """The project of a run or a session, as it was last named."""
    types = (f"{kind}.started", f"{kind}.moved")
    events = [e for type in types for e in await store.query(aggregate_id=id, event_type=type)]
    project = events[-1].payload["project"]
    return Path(project["root"], project["prefix"])


async def project_roots(store: EventStore, kind: str) -> set[Path]:
    return {Path(started["project"]["root"]) async for _, started in _beginnings(store, kind)}


async def _beginnings(store: EventStore, kind: str) -> AsyncIterator[tuple[str, dict[str, Any]]]:
    """Each id with its first event, in which the project is as it was last named. Newest first."""
    moves = await store.query(event_type=f"{kind}.moved")
    moved = {event.aggregate_id: event.payload for event in moves}
    offset = 0
    while events := await store.query(
        event_type=f"{kind}.started", newest_first=True, limit=_PAGE, offset=offset
    ):
        offset += len(events)
        for event in events:
            yield event.aggregate_id, {**event.payload, **moved.get(event.aggregate_id, {})}


def _belongs(here: Here, started: Mapping[str, Any]) -> bool | None:
    if not (project := started.get("project")):
        return True
    identity = started["origin"]["identity"] if started.get("origin") else ""
    root = here.root_of(Path(project["root"]), identity)
    if here.is_in(root, project["prefix"]):
        return True
    return False if identity or root.exists() else None
