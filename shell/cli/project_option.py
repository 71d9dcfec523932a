"""What `--project` means to the commands that install and update plugins."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ...kernel.errors import BadInput
from ...kernel.extensions import PINS_FILE
from ...kernel.home import Home
from ...plugins.installed import (
    Plugin,
    entries_at,
    refuse_if_unsynced,
    require_entry,
)
from ...plugins.lock import LockEntry, read_lock
from ...plugins.notices import pin_notices
from ...plugins.pins import read_pins
from ..output import print_note

if TYPE_CHECKING:
    from ...plugins.manage.install import Installer


def wanted_project(is_wanted: bool) -> Path | None:
    if not is_wanted:
        return None
    from ...plugins.manage.pinning import project_to_pin_in

    return project_to_pin_in(Home.locate(), Path())


def installed_for(project: Path | None) -> dict[str, LockEntry]:
    home = Home.locate()
    if project is None:
        return read_lock(home)
    for notice in pin_notices(home, project):
        print_note(f"Warning: {notice}")
    pins = read_pins(project)
    return {
        name: it for name, it in entries_at(home, project).items() if it.is_same(pins.get(name))
    }


def entry_to_update(word: str, project: Path | None) -> LockEntry:
    home = Home.locate()
    entry = require_entry(home, word, project or Path())
    if project and not entry.is_same(read_pins(project).get(entry.name)):
        refuse_if_unsynced(home, word, project)
        raise BadInput(f"This project does not pin `{entry.name}`.", f"Try: ooo plugin pin {word}")
    if project is None and entry.name not in read_lock(home):
        raise BadInput(f"`{entry.name}` is installed for this project alone.", "Add --project.")
    return entry if project else read_lock(home)[entry.name]


def pinned_if_for_project(plugin: Plugin, installer: "Installer") -> Plugin:
    if installer.project:
        from ...plugins.manage.pinning import record_pin

        record_pin(installer.project, plugin.entry, installer.caller)
        print_note(f"Pinned in {installer.project / PINS_FILE}. Commit that file.")
    return plugin


def note_where_pins_win(plugins: Iterable[Plugin]) -> None:
    here = entries_at(Home.locate(), Path())
    for entry in (each.entry for each in plugins):
        if (other := here.get(entry.name)) and not other.is_same(entry):
            print_note(
                f"This project stays with the {entry.name} {other.version} that it pins. "
                f"To move the pin: ooo plugin pin {entry.name}"
            )
