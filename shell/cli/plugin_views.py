"""An installed plugin as JSON and as text."""

from collections.abc import Sequence

from ...kernel.home import Home
from ...kernel.text import one_line
from ...plugins import effects
from ...plugins.grants import leaves_the_sandbox
from ...plugins.installed import Plugin
from ...plugins.manage.consent import origin
from ...plugins.manifest import Manifest
from ...plugins.platforms import runs_here, this_platform
from ...plugins.signer import BUILTIN, THIS_RELEASE
from ...plugins.trust import denied_data, grant_data
from ..output import table


def plugin_row(plugin: Plugin) -> dict[str, object]:
    return {
        **plugin.entry.to_json(),
        "trust_state": plugin.state,
        "signed": plugin.entry.signer not in (None, THIS_RELEASE),
        "revoked": plugin.revocation.reason if plugin.revocation else None,
        "granted_scopes": list(plugin.grant.scopes),
        "granted_capabilities": list(plugin.grant.capabilities),
        "missing_required_scopes": plugin.missing,
        "sandboxed": plugin.grant.sandboxed,
        "trust_read_error": plugin.trust_error.message if plugin.trust_error else None,
    }


def plugin_details(plugin: Plugin) -> dict[str, object]:
    manifest = plugin.manifest
    return plugin_row(plugin) | {
        "plugin_home": str(plugin.folder),
        "description": manifest.description if manifest else None,
        "commands": [each.name for each in manifest.commands] if manifest else [],
        "declared_scopes": list(manifest.permissions) if manifest else [],
        "grant": grant_data(plugin.grant) | {"denied": denied_data(plugin.grant.denied)},
    }


def manifest_facts(manifest: Manifest) -> dict[str, object]:
    return {
        "name": manifest.name,
        "version": manifest.version,
        "description": manifest.description,
        "commands": [each.name for each in manifest.commands],
        "declared_scopes": list(manifest.permissions),
        "capabilities": list(manifest.capabilities),
    }


def about_facts(manifest: Manifest, readme: str) -> dict[str, object]:
    return {
        "license": manifest.license or None,
        "homepage": manifest.homepage or None,
        "platforms": list(manifest.platforms),
        "readme": readme or None,
    }


def about_lines(manifest: Manifest, readme: str) -> list[str]:
    """Each line of the README is marked, so that it cannot pass for ours."""
    platforms = ", ".join(manifest.platforms)
    facts = {
        "License": one_line(manifest.license),
        "Homepage": one_line(manifest.homepage),
        "Platforms": platforms
        + f" (not this {this_platform()})" * (not runs_here(manifest.platforms)),
    }
    lines = [f"{label}: {text}" for label, text in facts.items() if text]
    quoted = [f"  | {line}".rstrip() for line in readme.splitlines()]
    return [*lines, *(["Its README:", *quoted] if quoted else [])]


def describe_change(verb: str, plugin: Plugin) -> str:
    entry = plugin.entry
    lines = [f"✓ {verb} {entry.name} {entry.version}.", describe_grant(plugin)]
    if plugin.manifest and not (plugin.disabled or plugin.missing):
        lines.append(f"Try: ooo {entry.namespace} --help")
    return "\n".join(lines)


def program_details(manifest: Manifest, *, disabled: bool) -> dict[str, object]:
    return {
        "name": manifest.name,
        "version": manifest.version,
        "source_type": manifest.source_type,
        "trust_state": "disabled" if disabled else "first_party",
        "commands": [each.name for each in manifest.commands],
    }


def plugin_table(plugins: Sequence[Plugin]) -> str:
    rows = [("NAME", "VERSION", "CALL", "STATE", "GRANTED")]
    for plugin in plugins:
        held = plugin.grant.capabilities
        weighty = (each for each in held if leaves_the_sandbox(each) or each.startswith("role:"))
        entry, granted = plugin.entry, ", ".join([*plugin.grant.scopes, *weighty]) or "-"
        needs = f" (needs {', '.join(plugin.missing)})" if plugin.missing else ""
        rows.append(
            (entry.name, entry.version, f"ooo {entry.namespace}", _state(plugin), granted + needs)
        )
    return table(rows)


def describe_plugin(plugin: Plugin, home: Home) -> str:
    entry, manifest = plugin.entry, plugin.manifest
    facts = [
        ("State", _state(plugin)),
        ("Source", origin(entry, home)),
        ("Installed", entry.installed_at),
        ("Digest", entry.artifact_digest),
        ("Files", str(plugin.folder)),
    ]
    lines = [f"{entry.name} {one_line(entry.version)}", *effects.aligned(facts)]
    if manifest:
        commands = [
            (f"ooo {each.namespace} {each.name}", each.summary) for each in manifest.commands
        ]
        lines += ["Commands:", *effects.aligned(commands)]
    return "\n".join([*lines, describe_grant(plugin)])


def describe_grant(plugin: Plugin) -> str:
    """What it may do, what it lacks, and what to type next."""
    manifest, grant, name = plugin.manifest, plugin.grant, plugin.entry.name
    if plugin.trust_error:
        return f"{plugin.trust_error.message}\n{plugin.trust_error.hint}"
    if plugin.revocation:
        return f"{plugin.revocation}\nIt will not run."
    if plugin.forbidden:
        return f"{plugin.forbidden.message}\n{plugin.forbidden.hint}"
    if plugin.disabled:
        return f"It is disabled. To enable it: ooo plugin trust {name}"
    if manifest is None:
        return (
            "Its files have changed since it was installed, so it will not run. Install it again."
        )
    lines = ["It may:", *effects.grant_lines(grant)]
    held = {*grant.scopes, *grant.capabilities, *plugin.missing}
    if more := [
        each for each in (*manifest.permissions, *manifest.capabilities) if each not in held
    ]:
        lines.append(f"Optional, and not granted: {', '.join(more)}")
    if plugin.missing:
        lines += [
            "It will not run until you grant:",
            effects.how_to_grant(manifest, plugin.missing),
        ]
    return "\n".join(lines)


def _state(plugin: Plugin) -> str:
    marks = {
        "unsigned": plugin.entry.signer is None,
        "editable": plugin.entry.source_kind == "editable",
        BUILTIN: plugin.entry.source_kind == BUILTIN,
        "for this project": bool(plugin.entry.project),
        "NO SANDBOX": not plugin.grant.sandboxed,
    }
    return ", ".join([plugin.state, *(mark for mark, applies in marks.items() if applies)])
