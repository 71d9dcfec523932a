"""Whether an installed plugin may take a part, and its command as the kernel knows it."""

import os
from collections.abc import Sequence
from pathlib import Path

from ...kernel.errors import Refused
from ...kernel.extensions import Extension
from ...kernel.text import one_line
from ...plugins.grants import READ_WORKSPACE, WRITE_WORKSPACE, denied_reads
from ...plugins.installed import Plugin
from ...plugins.manifest import Command
from ..plugin.admission import require_granted, runnable_manifest


def extension_of(plugin: Plugin, command: Command, project: Path) -> Extension:
    grant = plugin.grant
    return Extension(
        plugin.entry.name,
        command.namespace,
        command.name,
        command.role,
        events=command.events,
        is_sandboxed=grant.sandboxed,
        may_read_project=not {READ_WORKSPACE, WRITE_WORKSPACE}.isdisjoint(grant.scopes),
        secrets=tuple(os.environ.get(name, "") for name in grant.reach.env),
        is_denied=denied_reads(grant, project),
    )


def require_usable(plugin: Plugin, name: str) -> Command:
    manifest = runnable_manifest(plugin)
    if (command := manifest.command(name)) is None:
        hint = f"`ooo {manifest.namespace} --help` lists its commands."
        raise Refused(f"`{manifest.name}` has no command `{one_line(name, 80)}`.", hint)
    require_granted(manifest, plugin.grant, command)
    return command


def named_as_check(
    plugin: Plugin, words: Sequence[str], project: Path, is_confined: bool
) -> Extension:
    """A project or a Seed chose these words, and neither may do what the user alone may."""
    manifest = runnable_manifest(plugin)
    default = manifest.default_command
    if default and not (words and manifest.command(words[0])):
        words = [default.name, *words]
    command, argv = require_usable(plugin, words[0] if words else ""), words[1:]
    problem = ""
    if command.role not in (None, "check"):
        problem = f"it is a {command.role}"
    elif command.needs_confirmation:
        problem = "it asks for confirmation"
    elif argv and command.risk != "read_only":
        problem = "it changes things, so it takes no arguments from a project or a Seed"
    elif is_confined and not (command.role or plugin.grant.sandboxed):
        problem = "it runs without the sandbox, and checks are confined"
    if problem:
        raise Refused(f"`ooo {command.namespace} {command.name}` cannot be a check: {problem}.")
    return extension_of(plugin, command, project)._replace(argv=tuple(argv))
