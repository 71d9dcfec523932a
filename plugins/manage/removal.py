"""Removes a plugin."""

from .. import stored
from ..grants import items_of
from ..installed import (
    entries_anywhere,
    find_entry,
    forget_plugin,
    load_plugin,
    require_entry,
)
from ..lock import LockEntry
from . import placement
from .context import ManageContext
from .grant_changes import (
    entry_trail,
)


async def remove_plugin(name: str, caller: ManageContext) -> LockEntry:
    """Every version of it, in every project. Their pins stay, and are no longer synced."""
    with stored.locked_for_writing(caller.home):
        plugin = load_plugin(caller.home, _entry_to_remove(name, caller))
        trail = entry_trail(plugin.entry, "remove", "discovered", caller)
        await trail.record("removed", revoked=" ".join(items_of(plugin.grant)))
        forget_plugin(caller.home, plugin.entry.name)
        placement.uninstall(caller.home, plugin.entry.name)
        return plugin.entry


def _entry_to_remove(word: str, caller: ManageContext) -> LockEntry:
    """It may be installed for another project alone."""
    found = (each for each in entries_anywhere(caller.home) if word in (each.name, each.namespace))
    return (
        find_entry(caller.home, word, caller.cwd)
        or next(found, None)
        or require_entry(caller.home, word, caller.cwd)
    )
