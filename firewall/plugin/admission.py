"""Refuses a plugin that may not run, or a command for which too little is granted. No I/O."""

from ...plugins import effects
from ...plugins.audit_trail import Blocked, disabled, modified
from ...plugins.grants import Grant, missing_scopes
from ...plugins.installed import Plugin
from ...plugins.manifest import Command, Manifest, capability_of


def require_granted(manifest: Manifest, grant: Grant, command: Command) -> None:
    missing = missing_scopes(manifest, grant, command)
    hint = effects.how_to_grant(manifest, missing)
    if command.role and (role := capability_of(command.role)) not in grant.capabilities:
        missing.append(role)
        hint = f"To grant: {effects.trust_command(manifest.name, missing)}"
    if missing:
        message = f"`{manifest.name}` needs {', '.join(missing)}, which you have not granted."
        raise Blocked("scope_missing", message, hint)


def runnable_manifest(plugin: Plugin) -> Manifest:
    if error := plugin.trust_error:
        raise Blocked("trust_unreadable", error.message, error.hint)
    if revoked := plugin.revocation:
        raise Blocked("revoked", str(revoked), revoked.refusal().hint)
    if refusal := plugin.forbidden:
        raise Blocked("forbidden", refusal.message, refusal.hint)
    if plugin.disabled:
        raise disabled(plugin.entry.name)
    if plugin.manifest is None:
        raise modified(plugin.entry)
    return plugin.manifest
