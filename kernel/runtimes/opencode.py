"""OpenCode, headless. Each call's configuration is passed in one environment variable."""

import json
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import BadInput
from ..settings import Settings
from .contract import Access, Task, Turn
from .faults import Fault, provider_fault
from .headless import (
    NO_RESULT,
    EventReader,
    GiveUp,
    question,
    run_events,
    with_schema,
    with_variables,
)
from .resets import reset_in_headers
from .usage import Usage

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_RETRIES_PLUGIN = Path(__file__).with_name("opencode_retries.js")
# It loads no plugin until it has tried to install its SDK, which takes minutes with no registry.
_BRIEF_INSTALL = {"npm_config_fetch_retries": "0", "npm_config_fetch_timeout": "5000"}
_OWN_RETRIES = 2
# Without a title, it would pay the model to write one.
_HEADLESS = ["opencode", "run", "--format", "json", "--title", "Ouroboros"]
_READING = {"*": "deny", "read": "allow", "glob": "allow", "grep": "allow"}
_INSIDE = {"external_directory": "deny"}
LIMITED: dict[Access, dict[str, str]] = {
    "read": _READING | _INSIDE,
    "edit": _READING | {"edit": "allow"} | _INSIDE,
}
# As patterns, so that they merge with the user's own rules, and what those deny stays denied.
_WORKING = {"edit": {"*": "allow"}, "bash": {"*": "allow"}, **_INSIDE}


class OpenCode:
    name = "opencode"
    can_read_only = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._users_config = _users_config()

    async def work(self, task: Task) -> Turn:
        flags = [f"--session={task.resume.id}"] if task.resume else []
        servers = task.mcp_servers.items()
        config = {"mcp": {name: {"type": "local", "command": argv} for name, argv in servers}}
        if task.access in LIMITED:
            bridged = {f"{name}_*": "allow" for name in task.mcp_servers}
            return await self._run_limited(flags, config, LIMITED[task.access] | bridged, task)
        if task.access == "unrestricted":
            return await self._run([*flags, "--auto"], config, task)
        return await self._run(flags, {**config, "permission": _WORKING}, task)

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        with question(with_schema(prompt, schema), self._settings) as task:
            return await self._run_limited([], {}, {"*": "deny"}, task)

    async def _run_limited(
        self, flags: list[str], config: Mapping[str, Any], permission: dict[str, str], task: Task
    ) -> Turn:
        """Defines an agent, whose rules OpenCode applies last, so the user's cannot widen them."""
        agents = {"ouroboros": {"mode": "primary", "permission": permission}}
        return await self._run([*flags, "--agent", "ouroboros"], {**config, "agent": agents}, task)

    async def _run(self, flags: list[str], config: Mapping[str, Any], task: Task) -> Turn:
        # Otherwise it stops dead at the first thing that it would have asked about.
        config = {**config, "experimental": {"continue_loop_on_deny": True}}
        plugins = [*self._users_config.get("plugin", []), _RETRIES_PLUGIN.as_uri()]
        merged = json.dumps(_merged(self._users_config, {**config, "plugin": plugins}))
        task = _ready_for_plugin(task)
        # A project's configuration could name plugins, MCP servers or an endpoint.
        task = with_variables(task, OPENCODE_DISABLE_PROJECT_CONFIG="1", **{_CONFIG: merged})
        model = [f"--model={task.model}"] if task.model else []
        return await run_events([*_HEADLESS, *model, *flags], task, _Events)


def _ready_for_plugin(task: Task) -> Task:
    users = {name.lower() for name in (*os.environ, *task.variables)}
    added = {name: value for name, value in _BRIEF_INSTALL.items() if name not in users}
    task = with_variables(task, OUROBOROS_UNTIL_LOADED=" ".join(added), **added)
    return replace(task, confinement=task.confinement.widened(readable=[_RETRIES_PLUGIN]))


def _users_config() -> Any:
    try:
        return dict(json.loads(os.environ.get(_CONFIG) or "{}"))
    except (ValueError, TypeError) as error:
        hint = "We add to it, so it must be plain JSON, without comments."
        raise BadInput(f"{_CONFIG} cannot be read: {error}.", hint) from None


def _merged(base: Any, added: Any) -> Any:
    if not all(isinstance(each, dict) for each in (base, added)):
        return added
    return base | {key: _merged(base.get(key), value) for key, value in added.items()}


class _Events(EventReader):
    _spent = Usage()

    def read_event(self, event: Any) -> None:
        if event["type"] == "retry":
            if fault := fault_of_retry(event["message"], event["attempt"], event["next"] / 1000):
                self.turn.usage = self._spent.but(calls=1)
                raise GiveUp(fault)
            return
        self.turn.session_id = event["sessionID"]
        match event["type"]:
            case "step_start":
                self.turn.text, self.turn.fault = "", NO_RESULT
            case "text":
                self.turn.text += event["part"]["text"]
                self.on_activity(event["part"]["text"])
            case "tool_use":
                given = event["part"]["state"]["input"]
                subject = given.get("command") or given.get("filePath") or ""
                self.on_activity(f"{event['part']['tool']} {subject}")
            case "step_finish":
                self._finish_step(event["part"])
            case "error":
                self.turn.fault = _fault(event["error"])
            case _:
                pass

    def _finish_step(self, step: Any) -> None:
        tokens = step["tokens"]
        self._spent += Usage.of_call(
            input_tokens=tokens["input"] + sum(tokens["cache"].values()),
            output_tokens=tokens["output"] + tokens["reasoning"],
            # It reports 0 for a model whose price it does not know.
            cost_usd=step["cost"] or None,
        )
        self.turn.usage = self._spent.but(calls=1)
        # It has no closing event: the turn is complete if its last step asked for no tool.
        if step["reason"] == "stop":
            self.turn.fault = None


def fault_of_retry(message: str, attempt: int, next_try: float) -> Fault | None:
    """None if OpenCode may go on. It would retry even an empty account, and wait for any time."""
    # Its own delays begin at 2 s, double, and vary by a quarter. A longer one is the provider's.
    is_told = next_try - time.time() > 1.5 * 2**attempt
    resets_at = next_try if is_told else None
    fault = provider_fault(message, resets_at=resets_at, otherwise="unreachable")
    return fault if is_told or attempt > _OWN_RETRIES or not fault.may_pass else None


def _fault(error: Any) -> Fault:
    details: Any = error.get("data") or {}
    statuses = {"ProviderAuthError": 401, "ContextOverflowError": 413}
    return provider_fault(
        str(details.get("message") or error["name"]),
        statuses.get(error["name"]) or details.get("statusCode"),
        resets_at=reset_in_headers(details.get("responseHeaders") or {}, time.time()),
        otherwise="unreachable" if details.get("isRetryable") else "crashed",
    )
