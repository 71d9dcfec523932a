"""A project's pins, `.ouroboros/plugins.lock`, and the user's record of those that were synced.

The project's file is untrusted, and only asks. What runs is always an entry that the user's home
holds: a pin counts once `plugin sync` has installed it for that very folder.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..kernel.extensions import PINS_FILE
from ..kernel.home import Home, is_no_project
from ..kernel.text import one_line
from . import stored
from .lock import LockEntry, read_lock
from .stored import Unreadable

MAX_BYTES = 1_000_000
_REMEDY = "Mend it, or restore it from version control."
# They would differ between teammates, or mean nothing in a pin.
_PERSONAL = ("installed_at", "pinned", "project")


def pinning_project(home: Home, folder: Path) -> Path | None:
    """The nearest folder with pins, up to the top of the repository."""
    with suppress(OSError):
        here = folder.resolve()
        for each in (here, *here.parents):
            if os.path.lexists(each / PINS_FILE) and can_be_project(home, each):
                return each
            if os.path.lexists(each / ".git"):
                break
    return None


def can_be_project(home: Home, folder: Path) -> bool:
    """The user's own lock has the same name, in a folder of the same name."""
    return not is_no_project(folder) and os.path.realpath(folder / PINS_FILE.parent) != str(
        home.path
    )


def project_key(project: Path) -> str:
    """For `LockEntry.project`."""
    return os.fsencode(project).decode(errors="backslashreplace")


def read_pins(project: Path) -> dict[str, LockEntry]:
    """By name. Raises Unreadable."""
    path = project / PINS_FILE
    if not os.path.lexists(path):
        return {}
    if not (path.is_file() and os.access(path, os.R_OK)) or path.stat().st_size > MAX_BYTES:
        raise Unreadable(f"{path} is no readable file of at most {MAX_BYTES:,} bytes.", _REMEDY)
    with stored.reading(path, _REMEDY) as document:
        stored.require_format(document)
        pins = [_pin(project, LockEntry.from_json(row)) for row in document.get("plugin", ())]
        by_name = {pin.name: pin for pin in pins}
        if len(by_name) < len(pins):
            raise ValueError("it pins a plugin twice")
        return by_name


def write_pins(project: Path, pins: Iterable[LockEntry]) -> None:
    rows = [_row(project, pin) for pin in sorted(pins, key=lambda pin: pin.name)]
    stored.write(project / PINS_FILE, {"plugin": rows} if rows else {}, mode=0o644)


def read_synced(home: Home) -> list[LockEntry]:
    """What is installed for one project or another."""
    with stored.reading(_synced_path(home)) as document:
        return [LockEntry.from_json(row) for row in document.get("plugin", ())]


def write_synced(home: Home, entries: Iterable[LockEntry]) -> None:
    ordered = sorted(entries, key=lambda entry: (entry.project, entry.name))
    if ordered:
        stored.write(_synced_path(home), {"plugin": [entry.to_json() for entry in ordered]})
    else:
        _synced_path(home).unlink(missing_ok=True)


def synced_for(home: Home, project: Path) -> dict[str, LockEntry]:
    key = project_key(project)
    return {entry.name: entry for entry in read_synced(home) if entry.project == key}


def pins_in_force(home: Home, project: Path) -> dict[str, LockEntry]:
    synced = synced_for(home, project)
    try:
        pins = read_pins(project)
    except Unreadable:
        # A merge conflict in the file must not switch off the project's checks.
        return synced
    return {name: entry for name, entry in synced.items() if entry.is_same(pins.get(name))}


def unsynced_pins(home: Home, folder: Path) -> list[LockEntry]:
    """The pins of the folder's project that are not what runs there. Raises Unreadable."""
    if (project := pinning_project(home, folder)) is None:
        return []
    in_force = read_lock(home) | pins_in_force(home, project)
    return [pin for name, pin in read_pins(project).items() if not pin.is_same(in_force.get(name))]


def describe_unsynced(pin: LockEntry) -> str:
    return f"This project pins `{pin.name}` {one_line(pin.version, 80)}, which is not synced."


def _synced_path(home: Home) -> Path:
    return home.path / "project-plugins.lock"


def _pin(project: Path, entry: LockEntry) -> LockEntry:
    if entry.source_kind == "editable":
        raise ValueError(f"`{entry.name}` is editable, and so has no digest to pin")
    source = entry.source_identity
    if "\0" in source + entry.git_ref + entry.git_sha:
        raise ValueError(f"the source of `{entry.name}` holds a NUL")
    if entry.source_kind in ("local", "archive") or source.startswith(("./", "../")):
        source = os.path.realpath(project / source)
    return replace(entry, source_identity=source, project=project_key(project))


def _row(project: Path, pin: LockEntry) -> dict[str, object]:
    """A source inside the project is written from there, so that it holds in every checkout."""
    row = {key: value for key, value in pin.to_json().items() if key not in _PERSONAL}
    if (source := Path(pin.source_identity)).is_relative_to(project):
        row["source_identity"] = f"./{source.relative_to(project)}"
    return row
