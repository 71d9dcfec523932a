"""Pins a plugin in a project, and installs what a project pins."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ...kernel.errors import BadInput, Refused
from ...kernel.home import Home
from ...kernel.text import did_you_mean, one_line
from .. import stored
from ..audit_trail import Blocked, modified
from ..digest import walk
from ..installed import Plugin, entries_anywhere, load_plugin, require_entry
from ..lock import LockEntry, read_lock
from ..manifest import version_key
from ..packaging.ignoring import ignored_in_a_package
from ..pins import (
    PINS_FILE,
    can_be_project,
    pinning_project,
    project_key,
    read_pins,
    synced_for,
    write_pins,
)
from . import placement
from .admission import Allowances
from .context import ManageContext
from .grant_changes import entry_trail
from .install import Installer, install_staged
from .placement import Staged
from .update import exactly_as_locked


def project_to_pin_in(home: Home, folder: Path) -> Path:
    """The project that has pins already, or else the top of the repository, or else the folder."""
    here = folder.resolve()
    top = next((each for each in (here, *here.parents) if (each / ".git").exists()), here)
    project = pinning_project(home, here) or (top if can_be_project(home, top) else here)
    if not can_be_project(home, project):
        raise BadInput(f"{project} cannot be a project.", "Change into the project's folder.")
    if (project / PINS_FILE.parent).is_symlink():
        raise BadInput(f"{project / PINS_FILE.parent} is a link.", "Make it a folder.")
    read_pins(project)  # A damaged file is refused before anything is installed.
    return project


async def pin_plugin(name: str, project: Path, caller: ManageContext) -> Plugin:
    """Pins the user's own version, or else the one that the project has."""
    home = caller.home
    in_force = require_entry(home, name, None if _is_own(home, name) else project)
    plugin = load_plugin(home, in_force)
    if plugin.manifest is None:
        raise modified(plugin.entry)
    await _check_reproducible(plugin, home)
    staged = Staged(plugin.folder, plugin.manifest, replace(in_force, project=project_key(project)))
    allowed = Allowances(unsigned=True, downgrade=True)
    pinned = await install_staged(staged, allowed, caller, ask=False)
    record_pin(project, pinned.entry, caller)
    return pinned


def record_pin(project: Path, entry: LockEntry, caller: ManageContext) -> None:
    with stored.locked_for_writing(caller.home):
        write_pins(project, (read_pins(project) | {entry.name: entry}).values())
    source = Path(entry.source_identity)
    if source.is_absolute() and not source.is_relative_to(project):
        caller.user.tell(f"Warning: to sync it, teammates need {one_line(str(source))} too.")


async def unpin_plugin(name: str, project: Path, caller: ManageContext) -> LockEntry:
    with stored.locked_for_writing(caller.home):
        pins = read_pins(project)
        pin = next((each for each in pins.values() if name in (each.name, each.namespace)), None)
        if pin is None:
            message = f"{project / PINS_FILE} does not pin `{one_line(name, 80)}`."
            raise BadInput(message, did_you_mean(name, pins))
        write_pins(project, (each for each in pins.values() if each is not pin))
    await drop_unpinned(project, caller)
    return pin


async def drop_unpinned(project: Path, caller: ManageContext) -> None:
    """Uninstalls from the project what it no longer pins.

    A plugin's last copy stays, though it does not run: its private data and its signer go only
    with `plugin remove`.
    """
    with stored.locked_for_writing(caller.home):
        pins, copies = read_pins(project), Counter(it.name for it in entries_anywhere(caller.home))
        for entry in synced_for(caller.home, project).values():
            if entry.name not in pins and copies[entry.name] > 1:
                await entry_trail(entry, "unpin", "discovered", caller).record(
                    "removed", project=entry.project
                )
                placement.uninstall_from_project(caller.home, entry)


async def sync_pin(pin: LockEntry, installer: Installer) -> Plugin | None:
    """Installs it for the installer's project, with the usual consent. None if it is already."""
    caller, allowed = installer.caller, installer.allowed._replace(downgrade=True)
    copies = [
        plugin
        for entry in entries_anywhere(caller.home)
        if entry.name == pin.name and entry.is_same(pin) and entry.source_kind != "editable"
        if (plugin := load_plugin(caller.home, entry)).manifest
    ]
    if any(each.entry.project == pin.project for each in copies):
        return None
    if copies and (manifest := copies[0].manifest):
        entry = replace(copies[0].entry, project=pin.project)
        await _confirm_replacement(entry, caller)
        staged = Staged(copies[0].folder, manifest, entry)
        return await install_staged(staged, allowed._replace(unsigned=True), caller)
    async with exactly_as_locked(pin, installer) as staged:
        await _confirm_replacement(staged.entry, caller)
        return await install_staged(staged, allowed, caller)


async def _confirm_replacement(entry: LockEntry, caller: ManageContext) -> None:
    """A new version usually inherits its grants unasked. Here, it is a file that chose it."""
    own = read_lock(caller.home).get(entry.name)
    before = placement.entry_replaced_by(caller.home, entry) or own
    if before is None or before.is_same(entry):
        return
    is_older = version_key(entry.version) < version_key(before.version)
    if before.project and not is_older and (own is None or own.is_same(entry)):
        return
    whose = "the one that you synced" if before.project else "your own"
    caller.user.tell(
        f"In this project, `{entry.name}` {entry.version} takes the place of {whose}, "
        f"{before.version}.{' That is a downgrade.' * is_older}"
    )
    if caller.assume_yes:
        return
    if not caller.user.present:
        message = "There is no terminal to ask on, and nothing was changed."
        raise Blocked("not_confirmed", message, "To agree, add --yes.")
    if not await caller.user.confirm("Use it here?"):
        raise Blocked("declined", "Declined; nothing was changed.")


def _is_own(home: Home, word: str) -> bool:
    return any(word in (each.name, each.namespace) for each in read_lock(home).values())


async def _check_reproducible(plugin: Plugin, home: Home) -> None:
    """Teammates have what git tracks, and must arrive at the same digest."""
    entry = plugin.entry
    hint = f"To pin its folder: ooo plugin install {one_line(entry.source_identity)} --project"
    if entry.source_kind == "editable":
        raise Refused(f"`{entry.name}` is editable, so it has no digest to pin.", hint)
    if entry.source_kind == "local" and os.path.isdir(entry.source_identity):  # noqa: PTH112
        is_ignored = await ignored_in_a_package(Path(entry.source_identity), home)
        if any(is_ignored(name) for name, _ in walk(plugin.folder)):
            raise Refused(f"`{entry.name}` was installed with files that git ignores.", hint)
