"""`plugins.lock`: what is installed. It holds no grant, so it can be shared."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..kernel.home import Home
from . import stored
from .signer import BUILTIN, Signer

SOURCE_KINDS = ("local", "editable", "archive", "url", "git", "marketplace", BUILTIN)
_SWITCHES = ("pinned", "guards")


@dataclass(frozen=True)
class LockEntry:
    """One installed version of a plugin."""

    name: str
    namespace: str
    version: str
    source_kind: str
    source_type: str
    source_identity: str
    """A path or a URL: of the plugin, or of its marketplace."""
    manifest_checksum: str
    artifact_digest: str
    installed_at: str = ""
    git_ref: str = ""
    git_sha: str = ""
    marketplace: str = ""
    """The name under which the user added it."""
    marketplace_root: str = ""
    """The fingerprint of that marketplace's root key."""
    pinned: bool = False
    """The user asked for this very version, so `update` leaves it."""
    signer: Signer | None = None
    project: str = ""
    """The folder that it is installed for. Empty if it is the user's own, for every folder."""
    guards: bool = False
    """It has a check or a veto. A pin says so, for those who have not installed it yet."""

    def __post_init__(self) -> None:
        values = ((key, value) for key, value in vars(self).items() if key != "signer")
        if not all(type(value) is (bool if key in _SWITCHES else str) for key, value in values):
            raise ValueError("an entry has a value of the wrong type")
        # The name and the digest become the names of folders.
        if not re.fullmatch(
            r"[a-z0-9-]+ sha256:[0-9a-f]{64} [0-9]+\.[0-9]+\.[0-9]+",
            f"{self.name} {self.artifact_digest} {self.version}",
        ):
            raise ValueError(f"the name, version or digest of `{self.name}` is malformed")
        if self.source_kind not in SOURCE_KINDS:
            raise ValueError(f"`{self.name}` has an unknown source_kind")

    def is_same(self, other: "LockEntry | None") -> bool:
        """The same files from the same signer, wherever they were fetched."""
        # The digest implies the version, but a pin is reviewed by the version that it states.
        ours = (self.version, self.artifact_digest, self.signer)
        return other is not None and ours == (other.version, other.artifact_digest, other.signer)

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "LockEntry":
        signer = Signer.from_json(data["signer"]) if "signer" in data else None
        values: dict[str, Any] = {**data, "signer": signer}
        return cls(**values)

    def to_json(self) -> dict[str, Any]:
        """Empty fields are left out."""
        values = vars(self) | {"signer": self.signer and self.signer.to_json()}
        return {key: value for key, value in values.items() if value}


def lock_path(home: Home) -> Path:
    return home.path / "plugins.lock"


def read_lock(home: Home) -> dict[str, LockEntry]:
    """By name."""
    return read_entries(lock_path(home))


def read_previous(home: Home) -> dict[str, LockEntry]:
    """By name, what each plugin last replaced."""
    return read_entries(lock_path(home), "previous")


def read_entries(path: Path, table: str = "plugin") -> dict[str, LockEntry]:
    with stored.reading(path) as document:
        return {entry["name"]: LockEntry.from_json(entry) for entry in document.get(table, ())}


def write_lock(
    home: Home, entries: Iterable[LockEntry], previous: Iterable[LockEntry] = ()
) -> None:
    tables = {
        table: [entry.to_json() for entry in sorted(rows, key=lambda entry: entry.name)]
        for table, rows in (("plugin", entries), ("previous", previous))
    }
    stored.write(lock_path(home), {table: rows for table, rows in tables.items() if rows})
