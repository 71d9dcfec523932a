"""Claude Code, headless."""

import json
import os
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import process
from ..settings import Settings
from ..text import listed, one_line
from .contract import Access, Task, Turn
from .faults import Fault, FaultKind, provider_fault
from .headless import EventReader, GiveUp, question, run_agent, with_variables
from .usage import FREE_CALL, Usage

# The user's own settings apply. A project's could name hooks, MCP servers or an endpoint.
_HEADLESS = [
    *("claude", "--print", "--output-format", "stream-json", "--verbose"),
    *("--setting-sources", "user", "--strict-mcp-config"),
]
_INPUT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_INPUT_TOKENS_BY_MODEL = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
# By default it retries ten times in three minutes. A few bridge a blip without a restart.
_OWN_RETRIES = 3
# What its messages give as their `error`. The others say no more than the status.
_ERRORS: dict[str, FaultKind] = {
    "authentication_failed": "not_logged_in",
    "billing_error": "no_credit",
    "model_not_found": "unknown_model",
}
_PERMISSIONS: dict[Access, list[str]] = {
    "read": ["--permission-mode", "dontAsk", "--tools", "Read,Grep,Glob"],
    "edit": ["--permission-mode", "acceptEdits", "--tools", "Read,Grep,Glob,Edit,Write"],
    "full": ["--permission-mode", "acceptEdits", "--allowedTools", "Bash"],
    "unrestricted": ["--permission-mode", "bypassPermissions"],
}
# Claude Code refuses `bypassPermissions` for root. These flags come nearest to it.
_UNRESTRICTED_AS_ROOT = ["--allowedTools", "Bash,Read,Edit,Write,WebFetch,WebSearch"]


class Claude:
    name = "claude"
    can_read_only = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def work(self, task: Task) -> Turn:
        bypass_is_refused = task.access == "unrestricted" and os.geteuid() == 0
        flags = _UNRESTRICTED_AS_ROOT if bypass_is_refused else _PERMISSIONS[task.access]
        if task.access == "full":
            flags = [*flags, "--settings", json.dumps({"sandbox": await _own_sandbox(task)})]
        resume = [f"--resume={task.resume.id}"] if task.resume else []
        return await _run([*flags, *resume, *_mcp_flags(task.mcp_servers)], task)

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        flags = ["--tools", "", "--no-session-persistence", "--disable-slash-commands"]
        flags += ["--json-schema", json.dumps(schema)]
        flags += ["--system-prompt", "Do as the message says, and answer in the required format."]
        with question(prompt, self._settings) as task:
            return await _run(flags, task)


async def _own_sandbox(task: Task) -> dict[str, Any]:
    """Off inside our sandbox or without a working bubblewrap, where it would fail every command."""
    if task.is_confined or (sys.platform == "linux" and await bubblewrap_problem()):
        return {"enabled": False}
    return {
        "enabled": True,
        "allowUnsandboxedCommands": False,
        "network": {"allowLocalBinding": True},
        "filesystem": {"allowWrite": list(map(str, task.confinement.bounds.writable))},
    }


async def bubblewrap_problem() -> str:
    """Why Claude Code's own sandbox cannot start on this Linux, if it cannot."""
    if missing := [name for name in ("bwrap", "socat") if not process.find_executable(name)]:
        return f"{listed(missing)} is not installed"
    argv = ["bwrap", "--ro-bind", "/", "/", "--unshare-net", "--unshare-pid", "/bin/sh", "-c", ":"]
    environment = process.inherited_environment()
    finished = await process.run(argv, cwd=Path("/"), env=environment, timeout=30)
    said = one_line(finished.stderr.decode(errors="replace"), 200)
    return "" if finished.succeeded else f"bwrap cannot start ({said})"


def _mcp_flags(servers: Mapping[str, list[str]]) -> list[str]:
    if not servers:
        return []
    config = {name: {"command": argv[0], "args": argv[1:]} for name, argv in servers.items()}
    allowed = ",".join(f"mcp__{name}" for name in servers)
    return ["--mcp-config", json.dumps({"mcpServers": config}), "--allowedTools", allowed]


async def _run(flags: list[str], task: Task) -> Turn:
    model = [f"--model={task.model}"] if task.model else []
    # Otherwise `@/any/path` in a prompt sends that file to the model, even with every tool off.
    task = with_variables(task, CLAUDE_CODE_DISABLE_FILE_MENTIONS="1")
    if "CLAUDE_CODE_MAX_RETRIES" not in os.environ:
        task = with_variables(task, CLAUDE_CODE_MAX_RETRIES=str(_OWN_RETRIES))
    argv, events = [*_HEADLESS, *model, *flags], _Events(task)
    turn = events.finish(await run_agent(argv, task, events.read_line))
    if not events.withholds_reset:
        return turn
    # In this mode it tells how long it will wait, and never gives up. It is not the usual mode,
    # because a session that we have to stop does not report its cost.
    task = with_variables(task, CLAUDE_CODE_RETRY_WATCHDOG="1")
    events = _Events(task, never_gives_up=True)
    again = events.finish(await run_agent(argv, task, events.read_line))
    if again.fault and again.fault.kind == "rate_limited" and turn.fault and not again.was_served:
        return replace(turn, fault=replace(turn.fault, resets_at=again.fault.resets_at))
    return again


class _Events(EventReader):
    def __init__(self, task: Task, never_gives_up: bool = False) -> None:
        super().__init__(task)
        self._never_gives_up = never_gives_up
        self._error = ""
        self._resets_at: float | None = None
        self._has_retried = False

    @property
    def withholds_reset(self) -> bool:
        """After a `Retry-After` of over a minute it gives up at once, and does not pass that on."""
        fault = self.turn.fault
        is_limited = self._error == "rate_limit" and fault is not None and fault.may_pass
        is_known = fault is not None and fault.resets_at is not None
        return is_limited and not (is_known or self._has_retried or self.turn.was_served)

    def read_event(self, event: Any) -> None:
        self.turn.session_id = event.get("session_id") or self.turn.session_id
        match event["type"]:
            case "assistant":
                self._error = event.get("error") or ""
                for block in event["message"]["content"]:
                    self.turn.used_tools |= block["type"] == "tool_use"
                    self.on_activity(_activity(block))
            case "rate_limit_event":
                limit = event["rate_limit_info"]
                is_reached = limit["status"] == "rejected" and not limit.get("isUsingOverage")
                self._resets_at = float(limit["resetsAt"]) if is_reached else None
            case "system" if event["subtype"] == "api_retry":
                self._before_retry(event)
            case "result":
                self._read_result(event)
            case _:
                pass

    def _before_retry(self, event: Any) -> None:
        self._has_retried = True
        if not self.turn.used_tools:
            self.turn.usage = FREE_CALL
        if event["error"] == "authentication_failed":
            raise GiveUp(Fault("not_logged_in", "the provider refused its key"))
        seconds, status = event["retry_delay_ms"] / 1000, event["error_status"]
        said = f"API Error: {status or 'no connection'} ({event['error']})"
        # Its own delays begin at half a second and double. A longer one is the provider's.
        is_told = seconds > 2 ** (event["attempt"] - 1)
        # Once it has worked, it may sit out a minute itself: stopping it would lose its cost.
        waits_too_long = is_told and (seconds > 60 or not self.turn.used_tools)
        if waits_too_long or (self._never_gives_up and event["attempt"] > _OWN_RETRIES):
            resets_at = self._resets_at or (time.time() + seconds if is_told else None)
            raise GiveUp(provider_fault(said, status, resets_at=resets_at, otherwise="unreachable"))
        self.on_activity(f"Trying again in {seconds:.0f} s. {said}")

    def _read_result(self, event: Any) -> None:
        answer = event.get("structured_output")
        text = str(event.get("result") or "") if answer is None else json.dumps(answer)
        self.turn.usage = _usage(event, self.task.spent_before)
        # A failed API call has the subtype "success" too.
        if event["is_error"]:
            self.turn.text, self.turn.fault = "", self._fault(event, text or str(event["subtype"]))
        else:
            self.turn.text, self.turn.fault = text, None
        self.turn.refused_files = _refused_files(event, self.task.folder)

    def _fault(self, result: Any, text: str) -> Fault:
        # The other subtypes are its own limits, such as too many turns.
        if result["subtype"] != "success":
            return Fault(_ERRORS.get(self._error, "crashed"), text)
        if self._error in _ERRORS and not self._resets_at:
            return Fault(_ERRORS[self._error], text)
        status = result.get("api_error_status")
        otherwise = "unreachable" if self._error == "server_error" else "crashed"
        return provider_fault(text, status, resets_at=self._resets_at, otherwise=otherwise)


def _usage(result: Any, spent_before: Usage) -> Usage:
    """`usage` is this turn's, less its subagents. `modelUsage` and the cost are the session's."""
    own, cost = result["usage"], result.get("total_cost_usd")
    by_model: Any = result.get("modelUsage") or {}
    read = sum(each.get(name) or 0 for each in by_model.values() for name in _INPUT_TOKENS_BY_MODEL)
    written = sum(each.get("outputTokens") or 0 for each in by_model.values())
    return Usage.of_call(
        input_tokens=max(
            read - spent_before.input_tokens, sum(own.get(name) or 0 for name in _INPUT_TOKENS)
        ),
        output_tokens=max(written - spent_before.output_tokens, own.get("output_tokens") or 0),
        cost_usd=cost and max(0, cost - spent_before.known_cost_usd),
    )


def _refused_files(result: Any, folder: Path) -> tuple[str, ...]:
    """Headless, it writes no `.npmrc`, `.husky/` or the like with its own tools."""
    denials: Any = result.get("permission_denials") or []
    edits = (each["tool_input"] for each in denials if each["tool_name"] in ("Write", "Edit"))
    return tuple(dict.fromkeys(str(e["file_path"]).removeprefix(f"{folder}/") for e in edits))


def _activity(block: Any) -> str:
    if block["type"] != "tool_use":
        return block.get("text") or "thinking"
    given = block["input"]
    return f"{block['name']} {given.get('command') or given.get('file_path') or ''}"
