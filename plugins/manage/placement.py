"""Puts a plugin's files in place, and takes them away.

Files are copied aside, then moved under their digest. Replacing one lock, the user's own or that
of their projects, is the step that switches versions. What no entry names is cleared away later.
"""

import os
import tempfile
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ...kernel.errors import Refused
from ...kernel.files import remove_tree
from ...kernel.home import Home
from .. import stored
from ..digest import stamp_of, still_matches
from ..environments import ENVIRONMENT_PREFIX, environment_folder, is_intact
from ..grants import Grant
from ..installed import (
    TREE_PREFIX,
    entries_anywhere,
    marked_in_use,
    private_folder,
    tree_folder,
)
from ..lock import LockEntry, lock_path, read_lock, read_previous, write_lock
from ..manifest import Manifest
from ..pins import read_synced, write_synced
from ..reserved_names import check_not_reserved
from ..trust import Subject, read_trust, trust_path, write_trust

_SCRATCH_PREFIX = ".staging-"
# A temporary file this old was left by a crash. A newer one may be in use under another lock.
_ABANDONED_SECONDS = 600


@dataclass(frozen=True)
class Staged:
    folder: Path
    manifest: Manifest
    entry: LockEntry
    left_out: Sequence[str] = ()
    """Lines that say which files were not copied from its source."""


@contextmanager
def scratch_folder(home: Home) -> Generator[Path]:
    """Beside the installed plugins, so that moving something into place is a rename."""
    with ExitStack() as stack:
        with stored.locked_for_writing(home):
            (home.path / "plugins").mkdir(exist_ok=True)
            scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=home.path / "plugins"))
            stack.enter_context(marked_in_use(scratch))
        stack.callback(remove_tree, scratch)
        yield scratch


def check_installable(home: Home, entry: LockEntry) -> None:
    stored.refuse_if_foreign(lock_path(home))
    stored.refuse_if_foreign(trust_path(home, entry.name))
    words = {entry.name, entry.namespace}
    check_not_reserved(words)
    for other in entries_anywhere(home):
        can_meet = other.project == entry.project or not (other.project and entry.project)
        taken = words & {other.name, other.namespace}
        if taken and can_meet and other.name != entry.name:
            raise Refused(
                f"`ooo {min(taken)}` already calls the plugin `{other.name}`.",
                f"To make room: ooo plugin remove {other.name}",
            )


def entry_replaced_by(home: Home, entry: LockEntry) -> LockEntry | None:
    return next((each for each in entries_anywhere(home) if _place(each) == _place(entry)), None)


def switch_to(home: Home, staged: Staged, grant: Grant | None, environment: Path | None) -> None:
    """Needs `locked_for_writing`. The replaced version and its grant are kept for a rollback."""
    entry, digest = staged.entry, staged.entry.artifact_digest
    if not still_matches(tree_folder(home, digest), digest):
        _move(staged.folder, tree_folder(home, digest))
        still_matches(tree_folder(home, digest), digest)  # Leaves the stamp, for the first call.
    if environment and not is_intact(environment_folder(home, digest)):
        _move(environment, environment_folder(home, digest))
    previous, replaced = read_previous(home), entry_replaced_by(home, entry)
    if replaced and replaced.artifact_digest != digest and not entry.project:
        previous[entry.name] = replaced
    trust = read_trust(home, entry.name)
    in_use = (*entries_anywhere(home), *previous.values())
    spared = {Subject.of(each) for each in in_use if each.name == entry.name}
    others = {key: trust.grants[key] for key in spared - {Subject.of(entry)} if key in trust.grants}
    own = {Subject.of(entry): grant} if grant else {}
    write_trust(home, entry.name, trust._replace(grants=others | own))
    if entry.project:
        write_synced(home, [*_synced_but_for(home, entry), entry])
    else:
        write_lock(home, (read_lock(home) | {entry.name: entry}).values(), previous.values())
    _clear_leftovers(home)


def uninstall_from_project(home: Home, entry: LockEntry) -> None:
    """Needs `locked_for_writing`."""
    write_synced(home, _synced_but_for(home, entry))
    _clear_leftovers(home)


def uninstall(home: Home, name: str) -> None:
    """Needs `locked_for_writing`. The locks change last, so a removal can be repeated."""
    path = trust_path(home, name)
    with suppress(OSError):
        if _may_delete(path):
            path.unlink(missing_ok=True)
            path.parent.rmdir()
    remove_tree(private_folder(home, name))
    entries = [each for each in read_lock(home).values() if each.name != name]
    previous = [each for each in read_previous(home).values() if each.name != name]
    write_synced(home, (each for each in read_synced(home) if each.name != name))
    write_lock(home, entries, previous)
    _clear_leftovers(home)


def _place(entry: LockEntry) -> tuple[str, str]:
    return entry.project, entry.name


def _synced_but_for(home: Home, entry: LockEntry) -> list[LockEntry]:
    return [each for each in read_synced(home) if _place(each) != _place(entry)]


def _move(folder: Path, place: Path) -> None:
    """A folder already in `place` has been modified, so it is moved aside to be deleted later."""
    if os.path.lexists(place):
        place.rename(Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX, dir=place.parent), "modified"))
    folder.rename(place)


def _may_delete(trust_file: Path) -> bool:
    try:
        return not stored.is_foreign(trust_file)
    except stored.Unreadable:
        return True


def _clear_leftovers(home: Home) -> None:
    """A folder that is in use, by an install or a running plugin, is left for the next time."""
    entries = (*entries_anywhere(home), *read_previous(home).values())
    kept = {tree_folder(home, entry.artifact_digest) for entry in entries}
    plugins, any_digest = home.path / "plugins", "?" * 64
    for folder in [*plugins.glob(TREE_PREFIX + any_digest), *plugins.glob(f"{_SCRATCH_PREFIX}*")]:
        if folder not in kept:
            with suppress(OSError), marked_in_use(folder, alone=True):
                stamp_of(folder).unlink(missing_ok=True)
                remove_tree(folder)
    for folder in plugins.glob(ENVIRONMENT_PREFIX + any_digest):
        if not tree_folder(home, folder.name.removeprefix(ENVIRONMENT_PREFIX)).exists():
            with suppress(OSError):
                remove_tree(folder)
    for file in [*home.path.glob(".ouroboros-*.tmp"), *home.path.glob("trust/**/.ouroboros-*.tmp")]:
        with suppress(OSError):
            if time.time() - file.stat().st_mtime > _ABANDONED_SECONDS:
                file.unlink()
