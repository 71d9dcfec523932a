"""An installed plugin as a target of `invoke`: whether it may run, and with which grant."""

import asyncio
import os
from collections.abc import AsyncGenerator, Generator, Mapping
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from pathlib import Path

from ...kernel.extensions import Placement
from ...kernel.process.keepers import start_server_early
from ...plugins import stored
from ...plugins.audit_trail import Blocked, Trail, plugin_field
from ...plugins.grants import check_path, for_command, is_outside
from ...plugins.installed import Plugin, load_plugin, marked_in_use, private_folder, require_entry
from ...plugins.manifest import Command, Manifest
from ...plugins.notices import plugin_notices
from ..call import Call, Caller, CallRecord, Execution, FirewallContext
from ..sandbox.policy import CannotEnforce
from .admission import require_granted, runnable_manifest
from .execution import PluginExecution
from .folders import call_folders
from .launch import PluginLauncher
from .placing import placed_grant
from .policy import check_reach

_HOW_TO_USE = {"runtime": "To use it: --runtime {}", "model": "To use it: --llm-backend {}"}
_BLOCKED_STATES = ("modified", "revoked", "forbidden", "trust_unreadable")


@contextmanager
def open_plugin(
    name: str, caller: Caller, placement: Placement | None
) -> Generator["PluginTarget"]:
    """Until the block ends, an update or a removal leaves the plugin's files where they are."""
    with ExitStack() as held:
        with stored.locked_for_reading(caller.home):
            entry = require_entry(caller.home, name, caller.cwd)
            plugin = load_plugin(caller.home, entry)
            if plugin.manifest:
                held.enter_context(marked_in_use(plugin.folder))
        yield PluginTarget(plugin, caller, placement)


class PluginTarget:
    def __init__(self, plugin: Plugin, caller: Caller, placement: Placement | None) -> None:
        self.manifest, self.namespace = plugin.manifest, plugin.entry.namespace
        self.secrets = [os.environ.get(name, "") for name in plugin.grant.reach.env]
        self._plugin, self._caller, self._placement = plugin, caller, placement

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
        return runnable_manifest(self._plugin)

    def check_command(self, command: Command) -> None:
        manifest, grant = self.check(), self._plugin.grant
        if command.role and not self._placement:
            raise Blocked(
                "role_only",
                f"`ooo {command.namespace} {command.name}` is a {command.role}, which runs call.",
                _HOW_TO_USE.get(command.role, "").format(manifest.name),
            )
        require_granted(manifest, grant, command)
        if grant.sandboxed and self._placement:
            for path in filter(is_outside, grant.reach.read + grant.reach.write):
                check_path(Path(path), self._caller.home)
        elif grant.sandboxed:
            check_reach(for_command(grant, command), self._caller.cwd.resolve(), self._caller.home)

    def check_unchanged(self) -> None:
        home, before = self._caller.home, self._plugin
        now = load_plugin(home, require_entry(home, before.entry.name, self._caller.cwd))
        runnable_manifest(now)
        if (now.entry, now.grant) != (before.entry, before.grant):
            message = f"`{now.entry.name}` or its grants changed while you were being asked."
            raise Blocked("changed", message, "Try again.")

    @asynccontextmanager
    async def prepared(
        self, command: Command, call: Call, record: CallRecord, context: FirewallContext
    ) -> AsyncGenerator[Execution]:
        start_server_early()
        plugin, caller, manifest = self._plugin, self._caller, self.check()
        grant, at, original = for_command(plugin.grant, command), caller, None
        if placement := self._placement:
            project = caller.cwd.resolve()
            grant = placed_grant(grant, command.role, placement, project)
            original = project if placement.workspace not in (None, project) else None
            command = command._replace(timeout=placement.timeout or command.timeout)
            data = private_folder(caller.home, manifest.name) / "home"
            at = replace(caller, cwd=placement.workspace or data)
        else:
            # A run calls its plugins many times, and gives these once, when it starts.
            for notice in plugin_notices(caller.home, [plugin.entry], caller.cwd):
                caller.user.tell(f"Warning: {notice}")
        provenance = {**record.trail.provenance, "sandbox": "on" if grant.sandboxed else "off"}
        trail = replace(record.trail, permissions=list(grant.scopes), provenance=provenance)
        with call_folders(plugin, grant, at, original) as own:
            folders = own._replace(shown=placement.readable if placement else ())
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
