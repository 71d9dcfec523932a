"""The plugin versions that marketplaces have revoked.

A revocation names a digest, so it stops those files wherever they came from. Neither a later
index nor removing the marketplace takes it back.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..kernel.errors import Refused
from ..kernel.home import Home
from ..kernel.text import one_line
from . import stored

_REMEDY = "Move it away, and run `ooo marketplace refresh`."


class Revocation(NamedTuple):
    marketplace: str
    name: str
    version: str
    digest: str
    reason: str

    def __str__(self) -> str:
        return (
            f"`{self.name}` {self.version} was revoked by the marketplace `{self.marketplace}`: "
            f'"{one_line(self.reason)}"'
        )

    def refusal(self) -> Refused:
        return Refused(str(self), f"`ooo plugin search {self.name}` shows what is on offer.")


def revocations_path(home: Home) -> Path:
    return home.path / "marketplaces" / "revoked.json"


def revocation(home: Home, digest: str) -> Revocation | None:
    return next((each for each in read_revocations(home) if each.digest == digest), None)


def read_revocations(home: Home) -> list[Revocation]:
    path = revocations_path(home)
    if not path.exists():
        return []
    with stored.reading(path, _REMEDY) as document:
        return [Revocation(**each) for each in document["revoked"]]


def write_revocations(home: Home, revocations: Iterable[Revocation]) -> None:
    stored.write(revocations_path(home), {"revoked": [each._asdict() for each in revocations]})
