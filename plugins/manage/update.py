"""Moves installed plugins to other versions: newer ones, the one before, or a lock file's."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import replace

from ...kernel.errors import Refused
from ...kernel.text import one_line
from .. import stored
from ..audit_trail import audited
from ..digest import tree_digest
from ..installed import Plugin, load_plugin, require_entry
from ..lock import LockEntry, read_lock, read_previous
from ..manifest import version_key
from ..marketplace.added import added_names, read_marketplace
from ..signer import BUILTIN
from . import placement
from .access import disable_plugin
from .admission import Allowances, check_known
from .context import ManageContext
from .grant_changes import BY_THE_USER, entry_trail, record_grants
from .incumbent import IncumbentPlugin
from .install import Installer, install_staged
from .marketplaces import add_marketplace
from .placement import Staged
from .publishers import read_publishers
from .sources import Source


async def newer_version(entry: LockEntry, installer: Installer) -> str | None:
    """The version that its source holds now. None if that is the installed one, or older."""
    source = await _current_source(entry, installer)
    if source.offer:
        version, digest = source.offer.version, source.offer.digest
    else:
        async with installer.open(source) as opened:
            found = opened.stage(entry.name).entry
        version, digest = found.version, found.artifact_digest
    return version if _is_update(entry, version, digest) else None


async def update_plugin(entry: LockEntry, installer: Installer) -> Plugin | None:
    """None if there is nothing newer."""
    source = await _current_source(entry, installer)
    if source.offer and not _is_update(entry, source.offer.version, source.offer.digest):
        return None
    async with installer.open(source) as opened:
        staged = opened.stage(entry.name)
        if not _is_update(entry, staged.entry.version, staged.entry.artifact_digest):
            return None
        # The user has allowed this source to be unsigned before.
        allowed = installer.allowed._replace(
            unsigned=installer.allowed.unsigned or not entry.signer,
            downgrade=entry.source_kind == BUILTIN,
        )
        return await install_staged(staged, allowed, installer.caller)


async def roll_back(name: str, caller: ManageContext) -> Plugin:
    """Goes back to the previous version and its grant. Needs no network."""
    home = caller.home
    with stored.locked_for_writing(home):
        current = load_plugin(home, require_entry(home, name, None))
        entry = read_previous(home).get(current.entry.name)
        if entry is None:
            raise Refused(f"`{current.entry.name}` has replaced no earlier version.")
        earlier, trail = (
            load_plugin(home, entry),
            entry_trail(entry, "rollback", "installed", caller),
        )
        async with audited(trail, caller.user):
            revoked = earlier.revocation and earlier.revocation.refusal()
            if refusal := earlier.trust_error or revoked or earlier.forbidden:
                raise refusal
            if earlier.manifest is None or entry.source_kind == "editable":
                raise Refused(f"The files of `{entry.name}` {entry.version} are no longer there.")
            placement.check_installable(home, entry)
            if caller.settings.require_known_publishers:
                check_known(entry, read_publishers(home))
            await trail.record("installed")
            grant = earlier.stored_grant
            await record_grants(trail, earlier.manifest, current.stored_grant, grant, BY_THE_USER)
            placement.switch_to(home, Staged(earlier.folder, earlier.manifest, entry), grant, None)
            return load_plugin(home, entry)


async def sync_plugin(entry: LockEntry, installer: Installer) -> Plugin | None:
    """Fetch exactly what a lock entry names. None if that is installed, and whole."""
    caller = installer.caller
    present = read_lock(caller.home).get(entry.name)
    is_same = present and present.artifact_digest == entry.artifact_digest
    if present and is_same and load_plugin(caller.home, present).manifest:
        return None
    async with exactly_as_locked(entry, installer) as staged:
        allowed = installer.allowed._replace(downgrade=True)
        return await install_staged(staged, allowed, caller, ask=caller.assume_yes)


@asynccontextmanager
async def exactly_as_locked(entry: LockEntry, installer: Installer) -> AsyncGenerator[Staged]:
    source = replace(Source.of(entry), commit=entry.git_sha)
    if entry.marketplace:
        name = _added_as(entry, installer.caller) or await _add_marketplace_of(entry, installer)
        source = await installer.offered(
            f"{name}/{entry.name}@{entry.version}", pinned=entry.pinned
        )
    async with installer.open(source) as opened:
        staged = opened.stage(entry.name)
        if entry.is_same(staged.entry):
            yield staged
        elif entry.source_kind == BUILTIN:
            raise Refused(
                f"The lock names the `{entry.name}` {entry.version} of another release.",
                "Install that release of Ouroboros, or take this one's: ooo plugin install "
                f"{BUILTIN}/{entry.name}{' --project' * bool(installer.project)}",
            )
        else:
            raise Refused(f"{source} no longer holds the `{entry.name}` that the lock names.")


def _is_update(entry: LockEntry, version: str, digest: str) -> bool:
    """A built-in plugin follows the release, even to an earlier one."""
    is_no_older = version_key(version) >= version_key(entry.version)
    return digest != entry.artifact_digest and (is_no_older or entry.source_kind == BUILTIN)


async def _current_source(entry: LockEntry, installer: Installer) -> Source:
    if not entry.marketplace:
        return Source.of(entry)
    if (name := _added_as(entry, installer.caller)) is None:
        raise Refused(
            f"`{entry.name}` came from the marketplace at {one_line(entry.source_identity)}, "
            "which you no longer have.",
            "`ooo marketplace add` adds it again.",
        )
    return await installer.offered(f"{name}/{entry.name}", pinned=False)


def _added_as(entry: LockEntry, caller: ManageContext) -> str | None:
    """The present name of the entry's marketplace. Names can be reused, so they prove nothing.

    A teammate may reach the same marketplace by another address, such as SSH or a mirror.
    """
    for name in sorted(added_names(caller.home), key=lambda name: name != entry.marketplace):
        added = read_marketplace(caller.home, name)
        address = Source("marketplace", added.address).identity
        if address == entry.source_identity or added.fingerprint == entry.marketplace_root:
            return name
    return None


async def _add_marketplace_of(entry: LockEntry, installer: Installer) -> str:
    installer.caller.user.tell(
        f"Adding the marketplace {one_line(entry.marketplace)}, from the lock."
    )
    await add_marketplace(
        entry.marketplace,
        entry.source_identity,
        installer.caller,
        ref=entry.git_ref or None,
        fingerprint=entry.marketplace_root,
        bar=installer.bar,
        # A project's file may state any fingerprint, so only the user can accept it.
        always_ask=installer.project is not None,
    )
    return entry.marketplace


async def import_plugin(found: IncumbentPlugin, installer: Installer) -> Plugin:
    """Install a plugin of `ouroboros-ai` from where that put it, with no grant."""
    if found.digest and found.folder.is_dir() and tree_digest(found.folder) != found.digest:
        raise Refused(f"The files in {found.folder} have changed since they were installed.")
    async with installer.open(Source("local", str(found.folder))) as opened:
        staged = opened.stage(found.name)
        plugin = await install_staged(
            staged, Allowances(unsigned=True), installer.caller, ask=False
        )
    return await disable_plugin(found.name, installer.caller) if found.disabled else plugin
