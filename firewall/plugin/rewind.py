"""Runs the plugins' `on_rewind` hooks after a lineage was rewound."""

import asyncio
import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...kernel.errors import OuroborosError
from ...plugins import stored
from ...plugins.audit_trail import Trail, plugin_field
from ...plugins.installed import Plugin, entries_at, load_plugin, marked_in_use, private_folder
from ..call import Caller
from .folders import call_folders
from .hooks import HookRunner
from .launch import PluginLauncher

SECONDS_FOR_ALL = 5


async def fire_rewind_hooks(rewind: Mapping[str, Any], caller: Caller) -> None:
    home = caller.home
    try:
        with stored.locked_for_reading(home):
            entries = entries_at(home, caller.cwd)
            plugins = [load_plugin(home, entries[name]) for name in sorted(entries)]
        async with asyncio.timeout(SECONDS_FOR_ALL):
            for plugin in (each for each in plugins if each.state == "trusted"):
                await _fire(plugin, rewind, caller)
    except TimeoutError:
        caller.user.tell(f"Warning: the on_rewind hooks were stopped after {SECONDS_FOR_ALL} s.")
    except (OuroborosError, OSError) as error:
        caller.user.tell(f"Warning: the on_rewind hooks did not all run. {error}")


async def _fire(plugin: Plugin, rewind: Mapping[str, Any], caller: Caller) -> None:
    entry, manifest, grant = plugin.entry, plugin.manifest, plugin.grant
    if not (manifest and any(hook.name == "on_rewind" for hook in manifest.hooks)):
        return
    observation = {
        "kind": "rewind",
        "id": rewind["rewind_event_id"],
        "aggregate_type": "lineage",
        "aggregate_id": rewind["lineage_id"],
    }
    trail = Trail(
        caller.audit,
        plugin_field(entry.name, entry.version, entry.source_type),
        {"namespace": "lineage", "name": "rewind"},
        plugin.state,
        permissions=list(grant.scopes),
        observation=observation,
    )
    facts = {"rewind_contract_version": "rewind.v1", "correlation_id": trail.correlation_id}
    secrets = tuple(os.environ.get(name, "") for name in grant.reach.env)
    # This hook gets no access to the user's folder, so its own data folder is its workspace.
    in_data_folder = replace(caller, cwd=private_folder(caller.home, entry.name) / "home")
    with marked_in_use(plugin.folder), call_folders(plugin, grant, in_data_folder) as folders:
        launcher = PluginLauncher(manifest, grant, folders, caller.home)
        hooks = HookRunner(launcher, trail, caller.user, secrets, grant)
        await hooks.fire("on_rewind", {**rewind, **facts})
