"""Trusts and disables plugins, and keeps the known publishers. Each change is audited first."""

import re
from dataclasses import replace

from ...kernel.errors import BadInput, Refused
from ...kernel.text import did_you_mean, one_line
from .. import grants, stored
from ..audit_trail import Trail, modified, plugin_field
from ..grants import Grant, Tools, items_of
from ..installed import Plugin, entries_at, load_plugin, require_entry
from ..manifest import SKILLS, Manifest, Reach
from ..policy import forbidden, read_policy
from ..signer import Signer
from ..trust import (
    Subject,
    Trust,
    disabled_programs,
    read_trust,
    write_disabled_programs,
    write_trust,
)
from . import consent
from .admission import UNSIGNED
from .context import ManageContext
from .grant_changes import (
    GrantChange,
    changed_grant,
    entry_trail,
    named_in,
    record_grants,
    tools_of,
)
from .other_versions import grants_of_other_versions
from .publishers import check_name_is_free, read_publishers, write_publishers


async def trust_plugin(name: str, change: GrantChange, caller: ManageContext) -> Plugin:
    """The first consent to a plugin also covers its tools and its ordinary capabilities."""
    home = caller.home
    plugin = load_plugin(home, require_entry(home, name, caller.cwd))
    entry, manifest = plugin.entry, _usable_manifest(plugin)
    if change.sandboxed is False and not read_policy().allow_unsandboxed:
        raise forbidden("--no-sandbox", "no plugin may run outside the sandbox")
    only_denies = bool(change.deny) and not caller.assume_yes
    only_takes_away = (change.removes or only_denies) and not change.adds
    tools = plugin.grant.tools if only_takes_away else tools_of(manifest, plugin.folder, caller)
    if SKILLS in named_in(change, manifest):
        await consent.confirm_skills(manifest, plugin.folder, caller)
    if not (change.removes or only_takes_away):
        asked = await _trust_consent(plugin, manifest, tools, change, caller)
        change = replace(change, grant=[*change.grant, *asked])
    with stored.locked_for_writing(home):
        if entries_at(home, caller.cwd).get(entry.name) != entry:
            raise Refused(f"`{entry.name}` was replaced or removed meanwhile.", "Try again.")
        trust = read_trust(home, entry.name)
        before = trust.grants.get(Subject.of(entry))
        before = before and grants.in_force(before, manifest)
        if before is None and only_takes_away:
            denied = changed_grant(Grant(denied=trust.denied), manifest, change, caller).denied
            if denied != trust.denied:
                trail = entry_trail(entry, "trust", "installed", caller)
                await trail.record("revoked", denied=" ".join(items_of(Grant(denied=denied))))
            # An earlier version's grant is dropped, or a rollback would bring it back.
            others = await grants_of_other_versions(entry, change, caller)
            write_trust(home, entry.name, Trust(others, trust.disabled_at, denied))
            return plugin
        start = before or Grant(capabilities=tuple(grants.ordinary_capabilities(manifest)))
        grant = changed_grant(
            start._replace(tools=tools, denied=trust.denied), manifest, change, caller
        )
        trail = entry_trail(entry, "trust", "installed", caller)
        disabled_at = trust.disabled_at if only_takes_away else None
        if disabled_at != trust.disabled_at:
            await trail.record("enabled")
        await record_grants(trail, manifest, before, grant, change.by)
        others = await grants_of_other_versions(entry, change, caller)
        write_trust(
            home, entry.name, Trust(others | {Subject.of(entry): grant}, disabled_at, grant.denied)
        )
        return load_plugin(home, entry)


async def disable_plugin(name: str, caller: ManageContext) -> Plugin:
    with stored.locked_for_writing(caller.home):
        plugin = load_plugin(caller.home, require_entry(caller.home, name, caller.cwd))
        trail = entry_trail(plugin.entry, "disable", "disabled", caller)
        await trail.record("disabled", revoked=" ".join(items_of(plugin.grant)))
        write_trust(
            caller.home, plugin.entry.name, Trust({}, stored.now(), _denied(plugin, caller))
        )
        return load_plugin(caller.home, plugin.entry)


async def switch_program(manifest: Manifest, caller: ManageContext, *, on: bool) -> None:
    """Enable or disable a first-party program."""
    trail = Trail(
        caller.audit,
        plugin_field(manifest.name, manifest.version, manifest.source_type),
        {"namespace": "plugin", "name": "trust" if on else "disable"},
        "first_party" if on else "disabled",
    )
    with stored.locked_for_writing(caller.home):
        others = disabled_programs(caller.home) - {manifest.name}
        await trail.record("enabled" if on else "disabled")
        write_disabled_programs(caller.home, others if on else {*others, manifest.name})


async def change_publisher(name: str, signer: Signer | None, caller: ManageContext) -> None:
    """Make a publisher known, or with no signer, forget one."""
    if not re.fullmatch(r"[\w.@-]{1,64}", name) or name == UNSIGNED:
        raise BadInput(f"`{one_line(name, 80)}` cannot be a publisher's name.")
    action, kind = ("add", "added") if signer else ("remove", "removed")
    command = {"namespace": "publisher", "name": action}
    trail = Trail(caller.audit, plugin_field(name, "", "publisher"), command, "discovered")
    with stored.locked_for_writing(caller.home):
        known = read_publishers(caller.home)
        earlier = known.pop(name, None)
        if not (signer or earlier):
            raise BadInput(f"There is no publisher `{name}`.", did_you_mean(name, known))
        if signer and earlier not in (None, signer):
            hint = f"First run `ooo plugin publisher remove {name}`."
            raise Refused(f"`{name}` is known already, as {earlier}.", hint)
        if signer:
            check_name_is_free(name, signer, known)
        await trail.record(f"publisher.{kind}", publisher=signer or earlier)
        write_publishers(caller.home, known | ({name: signer} if signer else {}))


async def _trust_consent(
    plugin: Plugin, manifest: Manifest, tools: Tools, change: GrantChange, caller: ManageContext
) -> list[str]:
    """The scopes and capabilities to grant, besides those that the user named."""
    by_yes = [each for each in grants.granted_by_yes(manifest) if each not in plugin.grant.scopes]
    if caller.assume_yes:
        return by_yes
    if change.adds:
        return []
    if not caller.user.present:
        if plugin.missing:
            raise BadInput(
                f"`{manifest.name}` needs {', '.join(plugin.missing)}. Say what to grant.",
                "Name each with --scope, or add --yes for those that stay within the workspace.",
            )
        return []
    consent.show_request(manifest, plugin.entry, tools, caller)
    if not await caller.user.confirm(f"Trust {manifest.name}{consent.grant_clause(manifest)}?"):
        raise Refused("Declined; nothing was changed.")
    return by_yes + await consent.ask_one_by_one(manifest, plugin.folder, plugin.grant, caller.user)


def _denied(plugin: Plugin, caller: ManageContext) -> Reach:
    return Reach() if plugin.trust_error else read_trust(caller.home, plugin.entry.name).denied


def _usable_manifest(plugin: Plugin) -> Manifest:
    if plugin.trust_error:
        raise plugin.trust_error
    if plugin.manifest is None:
        raise modified(plugin.entry)
    return plugin.manifest
