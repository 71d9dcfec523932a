"""The list of the user's repositories: one stream for the whole home."""

from typing import Any, Self

from ....kernel.frozen import Frozen
from ....kernel.store.aggregates import Aggregate, Event

LIST_ID = "repos"


class Repo(Frozen):
    path: str
    name: str
    desc: str = ""
    is_default: bool = False


class ReposChanged(Event):
    """Holds the whole list, which is short. It is stored as a mapping by path."""

    TYPE = "brownfield.changed"

    repos: tuple[Repo, ...]

    @classmethod
    def from_json(cls, payload: dict[str, Any]) -> Self:
        return cls(repos=tuple(payload["repos"].values()))

    def to_json(self) -> dict[str, Any]:
        return {"repos": {each.path: each.to_json() for each in self.repos}}


class KnownRepos(Frozen):
    repos: tuple[Repo, ...]
    """In the order in which they were found, so that each keeps its number."""


def fold(_: KnownRepos | None, event: ReposChanged) -> KnownRepos:
    match event:
        case ReposChanged():
            return KnownRepos(repos=event.repos)


BROWNFIELD = Aggregate("brownfield", KnownRepos, [ReposChanged], fold)


class NumberedRepo(Repo):
    index: int


class RepoListing(Frozen):
    """The result of each `brownfield` command."""

    action: str
    count: int
    total: int
    repos: tuple[NumberedRepo, ...]
    defaults: tuple[NumberedRepo, ...]
