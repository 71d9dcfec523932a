"""The marketplaces that the user has added: a folder each, under `marketplaces/`."""

import re
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from ...kernel.errors import BadInput
from ...kernel.files import locked, remove_tree
from ...kernel.home import Home
from ...kernel.text import did_you_mean, one_line
from .. import stored

NAME = r"[a-z0-9][a-z0-9-]{0,63}"
_RECORD = "marketplace.json"


@dataclass(frozen=True)
class Marketplace:
    name: str
    kind: str
    """`folder`, `web` or `git`."""
    address: str
    ref: str | None
    root: str
    """The newest root metadata that was verified, from which the next refresh starts."""
    fingerprint: str
    index_sha256: str
    refreshed_at: str
    expires_at: str
    token_variable: str = ""
    """The name of the variable that holds the user's token. The token is never stored."""
    revocations: int | None = None
    """How many its index holds. None if a release that passed over revoked signers fetched it."""

    @property
    def is_expired(self) -> bool:
        return self.expires_at <= stored.now()


def check_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise BadInput(
            f"`{one_line(name, 80)}` cannot be the name of a marketplace.",
            "Use up to 64 lower-case letters, digits and hyphens.",
        )


def folder_of(home: Home, name: str) -> Path:
    check_name(name)
    return home.path / "marketplaces" / name


def added_names(home: Home) -> list[str]:
    records = (home.path / "marketplaces").glob(f"*/{_RECORD}")
    return sorted(each.parent.name for each in records if re.fullmatch(NAME, each.parent.name))


def require_added(home: Home, name: str) -> None:
    if name not in (names := added_names(home)):
        hint = f"{did_you_mean(name, names)} `ooo marketplace list` shows those that you added."
        raise BadInput(f"There is no marketplace `{one_line(name, 80)}`.", hint.strip())


def read_marketplace(home: Home, name: str) -> Marketplace:
    require_added(home, name)
    with stored.reading(folder_of(home, name) / _RECORD, remedy(name)) as document:
        return Marketplace(**document["marketplace"])


def write_marketplace(home: Home, marketplace: Marketplace) -> None:
    stored.write(folder_of(home, marketplace.name) / _RECORD, {"marketplace": asdict(marketplace)})


def delete_marketplace(home: Home, name: str) -> None:
    """The record goes first: without it, whatever a crash leaves behind is ignored."""
    (folder_of(home, name) / _RECORD).unlink(missing_ok=True)
    remove_tree(folder_of(home, name))


def remedy(name: str) -> str:
    return f"Run `ooo marketplace remove {name}`, and add it again."


@contextmanager
def marketplaces_locked(home: Home) -> Generator[None]:
    """A lock of its own, so that a refresh that waits for the network holds up no plugin call."""
    home.create()
    with locked(home.path / "marketplaces" / ".lock"):
        yield
