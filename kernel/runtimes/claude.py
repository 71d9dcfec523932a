"""Claude Code, headless."""

import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import process
from ..settings import Settings
from ..text import listed, one_line
from .contract import Access, Fault, Task, Turn
from .headless import EventReader, GiveUp, question, run_events, with_variables
from .usage import Usage

# The user's own settings apply. A project's could name hooks, MCP servers or an endpoint.
_HEADLESS = [
    *("claude", "--print", "--output-format", "stream-json", "--verbose"),
    *("--setting-sources", "user", "--strict-mcp-config"),
]
_INPUT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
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
    return await run_events([*_HEADLESS, *model, *flags], task, _Events)


class _Events(EventReader):
    _logged_out = False

    def read_event(self, event: Any) -> None:
        if event.get("error") == "authentication_failed":
            self._logged_out = True
        match event["type"]:
            case "assistant":
                for block in event["message"]["content"]:
                    self.on_activity(_activity(block))
            case "system" if event["subtype"] == "api_retry":
                # Left alone, it retries a bad key for three minutes.
                if self._logged_out:
                    raise GiveUp(Fault("not_logged_in", "the provider refused its key"))
                self.on_activity(f"retrying: {event['error']}")
            case "result":
                self.turn = self._result(event)
                self.turn.session_id = event.get("session_id")
                self.turn.refused_files = _refused_files(event, self.task.folder)
            case _:
                pass

    def _result(self, event: Any) -> Turn:
        # The tokens are this turn's, and the cost is the whole session's.
        tokens, cost = event["usage"], event.get("total_cost_usd")
        usage = Usage.of_call(
            input_tokens=sum(tokens.get(name) or 0 for name in _INPUT_TOKENS),
            output_tokens=tokens.get("output_tokens") or 0,
            cost_usd=cost and max(0, cost - self.task.spent_before.known_cost_usd),
        )
        answer = event.get("structured_output")
        text = str(event.get("result") or "") if answer is None else json.dumps(answer)
        # A failed API call has the subtype "success" too.
        if not event["is_error"]:
            return Turn(text, usage)
        status = 401 if self._logged_out else event.get("api_error_status")
        return Turn("", usage, Fault.from_status(status, text or str(event["subtype"])))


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
