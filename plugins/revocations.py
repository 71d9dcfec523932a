"""The plugin versions and the signers that marketplaces have revoked.

A revocation names a digest or a signer, so it stops those files wherever they came from.
Neither a later index nor removing the marketplace takes it back.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from ..kernel.errors import Refused
from ..kernel.home import Home
from ..kernel.text import one_line
from . import stored
from .signer import THIS_RELEASE, Signer

_REMEDY = "Move it away, and run `ooo marketplace refresh`."


class Revocation(NamedTuple):
    marketplace: str
    name: str
    version: str
    digest: str
    reason: str
    signer: str = ""
    """A `Signer.id`, in place of name, version and digest: all that it signed is revoked."""

    def __str__(self) -> str:
        what = f"`{self.name}` {self.version}"
        what = f"Its signer, {one_line(self.signer, 500)}," if self.signer else what
        return (
            f'{what} was revoked by the marketplace `{self.marketplace}`: "{one_line(self.reason)}"'
        )

    @property
    def subject(self) -> str:
        return self.signer or self.digest

    def refusal(self) -> Refused:
        search = f"ooo plugin search {self.name}".strip()
        return Refused(str(self), f"`{search}` shows what is on offer.")


def revocations_path(home: Home) -> Path:
    return home.path / "marketplaces" / "revoked.json"


def revocation(home: Home, digest: str, signer: Signer | None = None) -> Revocation | None:
    return revocation_among(revoked_subjects(home), digest, signer)


def revoked_subjects(home: Home) -> dict[str, Revocation]:
    return {each.subject: each for each in reversed(read_revocations(home))}


def revocation_among(
    revoked: Mapping[str, Revocation], digest: str, signer: Signer | None
) -> Revocation | None:
    by_signer = revoked.get(signer.id) if signer and signer != THIS_RELEASE else None
    return revoked.get(digest) or by_signer


def read_revocations(home: Home) -> list[Revocation]:
    path = revocations_path(home)
    if not path.exists():
        return []
    with stored.reading(path, _REMEDY) as document:
        return [Revocation(**each) for each in document["revoked"]]


def write_revocations(home: Home, revocations: Iterable[Revocation]) -> None:
    stored.write(revocations_path(home), {"revoked": [each._asdict() for each in revocations]})
