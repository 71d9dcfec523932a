"""An installed plugin as a target of `invoke`: whether it may run, and with which grant."""

import asyncio
import os
from collections.abc import AsyncGenerator, Generator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path

from ...kernel.context import Context
from ...kernel.process.keepers import start_server_early
from ...plugins import effects, stored
from ...plugins.audit_trail import Blocked, Trail, disabled, modified, plugin_field
from ...plugins.grants import for_command, missing_scopes
from ...plugins.installed import Plugin, load_plugin, marked_in_use, require_entry
from ...plugins.manifest import Command, Manifest
from ...plugins.notices import plugin_notices
from ..call import Call, Caller, CallRecord, Execution
from ..sandbox.policy import CannotEnforce
from .execution import PluginExecution
from .folders import call_folders
from .launch import PluginLauncher
from .policy import check_reach

_BLOCKED_STATES = ("modified", "revoked", "forbidden", "trust_unreadable")


@contextmanager
def open_plugin(
    name: str, caller: Caller, project: Path | None = None
) -> Generator["PluginTarget"]:
    """Until the block ends, an update or a removal leaves the plugin's files where they are.

    `project` is the user's folder, whose pins count, if the caller's folder is a copy of it.
    """
    with ExitStack() as held:
        with stored.locked_for_reading(caller.home):
            entry = require_entry(caller.home, name, project or caller.cwd)
            plugin = load_plugin(caller.home, entry)
            if plugin.manifest:
                held.enter_context(marked_in_use(plugin.folder))
        yield PluginTarget(plugin, caller, project)


class PluginTarget:
    def __init__(self, plugin: Plugin, caller: Caller, project: Path | None) -> None:
        self.manifest, self.namespace = plugin.manifest, plugin.entry.namespace
        self.secrets = [os.environ.get(name, "") for name in plugin.grant.reach.env]
        self._plugin, self._caller, self._project = plugin, caller, project

    def trail(self, command_field: Mapping[str, object]) -> Trail:
        entry, state = self._plugin.entry, self._plugin.state
        return Trail(
            self._caller.audit,
            plugin_field(entry.name, entry.version, entry.source_type),
            command_field,
            "blocked" if state in _BLOCKED_STATES else state,
            provenance={"artifact_digest": entry.artifact_digest},
        )

    def check(self) -> Manifest:
        return _runnable_manifest(self._plugin)

    def check_command(self, command: Command) -> None:
        manifest, grant = self.check(), self._plugin.grant
        if missing := missing_scopes(manifest, grant, command):
            raise Blocked(
                "scope_missing",
                f"`{manifest.name}` needs {', '.join(missing)}, which you have not granted.",
                effects.how_to_grant(manifest, missing),
            )
        if grant.sandboxed:
            check_reach(for_command(grant, command), self._caller.cwd.resolve(), self._caller.home)

    def check_unchanged(self) -> None:
        home, before = self._caller.home, self._plugin
        folder = self._project or self._caller.cwd
        now = load_plugin(home, require_entry(home, before.entry.name, folder))
        _runnable_manifest(now)
        if (now.entry, now.grant) != (before.entry, before.grant):
            message = f"`{now.entry.name}` or its grants changed while you were being asked."
            raise Blocked("changed", message, "Try again.")

    @asynccontextmanager
    async def prepared(
        self, command: Command, call: Call, record: CallRecord, context: Context
    ) -> AsyncGenerator[Execution]:
        start_server_early()
        plugin, caller, manifest = self._plugin, self._caller, self.check()
        # A run calls its plugins many times, and gives these once, when it starts.
        for notice in (
            () if self._project else plugin_notices(caller.home, [plugin.entry], caller.cwd)
        ):
            caller.user.tell(f"Warning: {notice}")
        grant = for_command(plugin.grant, command)
        provenance = {**record.trail.provenance, "sandbox": "on" if grant.sandboxed else "off"}
        trail = replace(record.trail, permissions=list(grant.scopes), provenance=provenance)
        with call_folders(plugin, grant, caller) as folders:
            execution = PluginExecution(
                PluginLauncher(manifest, grant, folders, caller.home),
                command,
                call.argv,
                record._replace(trail=trail),
                caller,
                context,
                plugin.grant,
            )
            try:
                yield execution
            except asyncio.CancelledError:
                await execution.after_cancel()
                raise
            except CannotEnforce as error:
                trust = f"ooo plugin trust {manifest.name} --no-sandbox"
                hint = error.hint or f"To run it with all your rights: {trust}"
                raise CannotEnforce(error.message, hint) from None


def _runnable_manifest(plugin: Plugin) -> Manifest:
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
