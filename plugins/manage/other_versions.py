"""What a change of one version's grant means for the versions that other folders use."""

from contextlib import suppress

from ...kernel.errors import BadInput
from ..grants import Grant
from ..installed import entries_anywhere, load_plugin
from ..lock import LockEntry
from ..manifest import Manifest
from ..trust import Subject
from .context import ManageContext
from .grant_changes import GrantChange, changed_grant, entry_trail, record_grants


async def grants_of_other_versions(
    entry: LockEntry, change: GrantChange, caller: ManageContext
) -> dict[Subject, Grant]:
    """They gain nothing, and lose what the change takes away. Each loss is audited.

    The version kept for a rollback is not among them, or that would bring its grant back.
    """
    others = {
        Subject.of(each): each for each in entries_anywhere(caller.home) if each.name == entry.name
    }
    others.pop(Subject.of(entry), None)
    kept: dict[Subject, Grant] = {}
    for subject, other in others.items():
        plugin = load_plugin(caller.home, other)
        if plugin.stored_grant and plugin.manifest:
            kept[subject] = _narrowed(plugin.stored_grant, plugin.manifest, change, caller)
            trail = entry_trail(other, "trust", "installed", caller)
            await record_grants(trail, plugin.manifest, plugin.grant, kept[subject], change.by)
    return kept


def _narrowed(
    grant: Grant, manifest: Manifest, change: GrantChange, caller: ManageContext
) -> Grant:
    for name in change.revoke:
        # This version may not have it.
        with suppress(BadInput):
            grant = changed_grant(grant, manifest, GrantChange(revoke=[name]), caller)
    return grant._replace(sandboxed=True) if change.sandboxed else grant
