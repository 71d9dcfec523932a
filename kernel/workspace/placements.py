"""In a shared store: which machine each run belongs to, and which project it is of.

A path means nothing on another machine. So a project is known by its remotes or, without any, by
its first commits. A store that is not shared has none of this.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import Refused
from ..store import Conflict, EventStore, NewEvent, StoredEvent, Stream
from .folders import folders_around

_PLACED, _TAKEN_OVER = "placement.recorded", "run.taken_over"


class ProjectNames(NamedTuple):
    remotes: list[str]
    """As `host/path`."""
    first_commits: list[str]

    def matches(self, other: "ProjectNames") -> bool:
        """Projects that were made from one template share a first commit, and no remote."""
        if self.remotes and other.remotes:
            return not set(self.remotes).isdisjoint(other.remotes)
        return not set(self.first_commits).isdisjoint(other.first_commits)


class Placement(NamedTuple):
    machine: str
    prefix: str
    names: ProjectNames


async def place_run(store: EventStore, run_id: str, prefix: str, names: ProjectNames) -> None:
    """Before the run's first event, so that no machine ever takes it for its own."""
    event = NewEvent(_PLACED, {"machine": store.machine, "prefix": prefix, **names._asdict()})
    # An earlier start under this id may have come no further than this.
    while not await store.last(Stream("run", run_id)):
        last = await store.last(stream := Stream("placement", run_id))
        with suppress(Conflict):
            await store.append(stream, [event], expected=last.sequence if last else 0)
            break


async def runs_elsewhere(store: EventStore, only: str | None = None) -> dict[str, Placement]:
    """Those of other machines, by id."""
    if store.machine is None:
        return {}
    placed: dict[str, Placement] = {}
    for event in await _in_sequence(store, "placement", _PLACED, only):
        facts = event.payload
        names = ProjectNames(facts["remotes"], facts["first_commits"])
        placed[event.aggregate_id] = Placement(facts["machine"], facts["prefix"], names)
    for event in await _in_sequence(store, "run", _TAKEN_OVER, only):
        if earlier := placed.get(event.aggregate_id):
            placed[event.aggregate_id] = earlier._replace(machine=event.payload["machine"])
    return {id: each for id, each in placed.items() if each.machine != store.machine}


async def other_machine_of(store: EventStore, run_id: str) -> str | None:
    found = (await runs_elsewhere(store, run_id)).get(run_id)
    return found.machine if found else None


async def require_here(store: EventStore, run_id: str) -> None:
    if machine := await other_machine_of(store, run_id):
        raise Refused(
            f"{run_id} belongs to the machine {machine}, which has its files.",
            f"Do this there. Or take the run over, in your own clone: ooo run --resume {run_id}",
        )


async def own_run_ids(store: EventStore) -> list[str]:
    """Newest first."""
    ids = await store.ids("run.started")
    elsewhere = await runs_elsewhere(store)
    return [id for id in ids if id not in elsewhere]


async def project_runs_elsewhere(store: EventStore, folder: Path) -> list[str]:
    """Other machines' runs of the project at `folder`, or around or below it. Newest first."""
    if not (elsewhere := await runs_elsewhere(store)):
        return []
    around = folders_around(folder)
    names = await names_of(around[-1])

    def is_of_project(placement: Placement) -> bool:
        theirs = around[-1] / placement.prefix
        is_in_line = theirs in around or theirs.is_relative_to(around[0])
        return is_in_line and names.matches(placement.names)

    ids = await store.ids("run.started")
    return [id for id in ids if id in elsewhere and is_of_project(elsewhere[id])]


async def names_of(root: Path) -> ProjectNames:
    from .git import Git

    if not (root / ".git").exists():
        return ProjectNames([], [])
    git = Git(root)
    urls = await git.attempt("config", "--local", "--get-regexp", r"^remote\..*\.url$")
    firsts = await git.attempt("rev-list", "--max-parents=0", "HEAD", "--")
    lines = urls.stdout.decode(errors="replace").splitlines()
    remotes = remote_names(line.partition(" ")[2] for line in lines)
    return ProjectNames(remotes, sorted(firsts.stdout.decode().split()))


def remote_names(urls: Iterable[str]) -> list[str]:
    """The same over SSH and HTTPS, and with no login. A folder is no name."""
    patterns = (
        r"\w[\w+]*://(?:.*@)?([^/:@]+)(?::\d+)?/+([^?#]+?)(?:\.git)?/*(?:[?#].*)?",
        r"(?:[^/]*@)?([^/:@]+):(?!//)/?(.+?)(?:\.git)?/*",
    )
    found = (re.fullmatch(pattern, url) for url in urls for pattern in patterns)
    return sorted({f"{each[1]}/{each[2]}".lower() for each in found if each})


async def _in_sequence(
    store: EventStore, kind: str, event_type: str, id: str | None
) -> list[StoredEvent]:
    """Not by time, since the machines' clocks may differ."""
    events = await store.query(aggregate_type=kind, aggregate_id=id, event_type=event_type)
    return sorted(events, key=lambda event: event.sequence)
