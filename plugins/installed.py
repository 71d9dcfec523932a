"""An installed plugin: its lock entry, its files and its grant, read together."""

import fcntl
import os
from collections.abc import Generator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..kernel.errors import BadInput, Refused
from ..kernel.files import write_atomically
from ..kernel.home import Home
from ..kernel.text import did_you_mean
from .digest import checksum, still_matches
from .environments import environment_folder, is_intact
from .grants import Grant, in_force, missing_scopes
from .lock import LockEntry, read_lock
from .manifest import MANIFEST_FILE, Manifest, read_manifest
from .pins import describe_unsynced, pinning_project, pins_in_force, read_synced, unsynced_pins
from .policy import read_policy
from .revocations import Revocation, revocation
from .stored import Unreadable
from .trust import Subject, Trust, read_trust

TREE_PREFIX = "sha256-"


class Plugin(NamedTuple):
    entry: LockEntry
    folder: Path
    manifest: Manifest | None
    """None when the files are no longer those that were installed."""
    stored_grant: Grant | None
    """None until the user has consented to something."""
    disabled: bool
    trust_error: Unreadable | None
    revocation: Revocation | None
    environment: Path | None
    """Its own Python, if it has dependencies."""
    forbidden: Refused | None = None
    """What the machine's policy has against it."""

    @property
    def grant(self) -> Grant:
        return self.stored_grant or Grant()

    @property
    def missing(self) -> list[str]:
        return missing_scopes(self.manifest, self.grant) if self.manifest else []

    @property
    def state(self) -> str:
        if self.trust_error:
            return "trust_unreadable"
        if self.revocation:
            return "revoked"
        if self.forbidden:
            return "forbidden"
        if self.disabled:
            return "disabled"
        if self.manifest is None:
            return "modified"
        return "trusted" if self.stored_grant and not self.missing else "installed"


def tree_folder(home: Home, digest: str) -> Path:
    """The name is longer than any plugin's, so it cannot clash with a folder of `ouroboros-ai`."""
    return home.path / "plugins" / (TREE_PREFIX + digest.removeprefix("sha256:"))


def private_folder(home: Home, name: str) -> Path:
    return home.path / "plugin-data" / name


def entries_at(home: Home, folder: Path | None) -> Mapping[str, LockEntry]:
    """The plugins in force for a call from `folder`, by name. Without one, the user's own.

    A project's pin takes the place of the user's own once it is synced, and not before: a file in
    a project can neither swap a plugin nor switch one off. `unsynced_pins` has those that wait.
    """
    project = folder and pinning_project(home, folder)
    return read_lock(home) | (pins_in_force(home, project) if project else {})


def entries_anywhere(home: Home) -> list[LockEntry]:
    """The user's own first, then those of every project."""
    return [*read_lock(home).values(), *read_synced(home)]


def find_entry(home: Home, word: str, folder: Path | None) -> LockEntry | None:
    """By namespace or by name. Installing refuses a plugin that shares either with another."""
    entries = entries_at(home, folder).values()
    return next((each for each in entries if word in (each.namespace, each.name)), None)


def require_entry(home: Home, word: str, folder: Path | None) -> LockEntry:
    if entry := find_entry(home, word, folder):
        return entry
    refuse_if_unsynced(home, word, folder)
    nearest = did_you_mean(word, entries_at(home, folder))
    hint = f"{nearest} `ooo plugin list` shows what is installed."
    raise BadInput(f"There is no plugin `{word}`.", hint.strip())


def refuse_if_unsynced(home: Home, word: str, folder: Path | None) -> None:
    for pin in unsynced_pins(home, folder) if folder else ():
        if word in (pin.namespace, pin.name):
            raise Refused(describe_unsynced(pin), "To install it: ooo plugin sync")


def installed_manifest(home: Home, entry: LockEntry) -> Manifest | None:
    """None if it was changed. The other files are not checked, which suits help and routing."""
    folder = _folder_of(home, entry)
    path = folder / MANIFEST_FILE
    unchanged = path.is_file() and checksum(path.read_bytes()) == entry.manifest_checksum
    return read_manifest(folder) if unchanged else None


def load_plugin(home: Home, entry: LockEntry) -> Plugin:
    folder, digest = _folder_of(home, entry), entry.artifact_digest
    # An editable plugin's code is meant to change. Its manifest, which was consented to, is not.
    is_whole = entry.source_kind == "editable" or still_matches(folder, digest)
    manifest = installed_manifest(home, entry) if is_whole else None
    environment = environment_folder(home, digest) if manifest and manifest.dependencies else None
    if environment and not is_intact(environment):
        manifest = None
    trust, revoked, error = Trust(), None, None
    try:
        trust, revoked = read_trust(home, entry.name), revocation(home, digest, entry.signer)
    except Unreadable as unreadable:
        error = unreadable
    grant, disabled = trust.grants.get(Subject.of(entry)), trust.disabled_at is not None
    grant = in_force(grant, manifest) if grant and manifest else grant
    forbidden = _policy_refusal(entry, grant or Grant())
    return Plugin(entry, folder, manifest, grant, disabled, error, revoked, environment, forbidden)


def _policy_refusal(entry: LockEntry, grant: Grant) -> Refused | None:
    try:
        return read_policy().refusal(entry, sandboxed=grant.sandboxed)
    except Unreadable as unreadable:
        return unreadable


def _folder_of(home: Home, entry: LockEntry) -> Path:
    if entry.source_kind == "editable":
        return Path(entry.source_identity)
    return tree_folder(home, entry.artifact_digest)


@contextmanager
def marked_in_use(folder: Path, *, alone: bool = False) -> Generator[None]:
    """Mark a folder as in use. `alone` raises BlockingIOError if somebody else has."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
        yield
    finally:
        os.close(descriptor)


def state_file(home: Home, plugin: str) -> Path:
    return home.path / "plugin-state" / f"{plugin}.json"


def forget_plugin(home: Home, plugin: str) -> None:
    """For `plugin remove`: the next plugin of that name must not find this one's records."""
    state_file(home, plugin).unlink(missing_ok=True)
    write_atomically(_log_suffix_file(home, plugin), f"#{os.urandom(6).hex()}".encode())


def log_owner(home: Home, plugin: str) -> str:
    """The id of a plugin's event streams. Events are never erased, so a removal changes it."""
    path = _log_suffix_file(home, plugin)
    return plugin + (path.read_text() if path.exists() else "")


def _log_suffix_file(home: Home, plugin: str) -> Path:
    return state_file(home, plugin).with_suffix(".era")
