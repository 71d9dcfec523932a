"""GitHub Copilot CLI, headless."""

import json
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..settings import Settings
from .contract import Access, Task, Turn
from .faults import provider_fault
from .headless import NO_RESULT, EventReader, ask_cli, question, run_events, with_schema
from .usage import UNMETERED_CALL, Usage

# Its built-in MCP server would act on GitHub in the user's name.
_HEADLESS = ["copilot", "--output-format", "json", "--no-ask-user", "--disable-builtin-mcps"]
_READING = ["view", "grep", "rg", "glob"]
_EDITING = [*_READING, "create", "edit", "apply_patch"]
_SHELL = ["bash", "read_bash", "write_bash", "stop_bash", "list_bash"]
# The tools that the model is offered, and the kinds of tool that run without a prompt.
_TOOLS: dict[Access, tuple[list[str], list[str]]] = {
    "read": (_READING, []),
    "edit": (_EDITING, ["write"]),
    "full": ([*_EDITING, *_SHELL], ["write", "shell"]),
}
_STATUSES = {"authentication": 401, "rate_limit": 429, "quota": 402, "context_limit": 413}


class Copilot:
    name = "copilot"
    can_read_only = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def work(self, task: Task) -> Turn:
        flags = [*_tool_flags(task), *_mcp_flags(task.mcp_servers)]
        return await _run([*flags, f"--resume={task.resume.id}"] if task.resume else flags, task)

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        with question(with_schema(prompt, schema), self._settings) as task:
            # An empty list would leave every tool on.
            return await _run(["--available-tools=none", "--no-custom-instructions"], task)


async def discover_models() -> list[str]:
    """The models that the installed version knows. An account may not have all of them."""
    help_text = await ask_cli(["copilot", "help", "config"])
    section = re.search(r'`model`:.*\n((?:\s+- ".*"\n)+)', help_text)
    return re.findall(r'"(.*)"', section[1]) if section else []


async def _own_name_for(model: str) -> str:
    """Copilot writes `claude-opus-4.8` where other runtimes have `claude-opus-4-8`."""
    dotted = re.sub(r"(?<=\d)-(?=\d)", ".", model)
    return dotted if dotted != model and dotted in await discover_models() else model


def _tool_flags(task: Task) -> list[str]:
    if task.access == "unrestricted":
        return ["--allow-all"]
    shown, allowed = _TOOLS[task.access]
    flags = [f"--allow-tool={name}" for name in (*allowed, *task.mcp_servers)]
    return [f"--available-tools={','.join([*shown, *task.mcp_servers])}", *flags]


def _mcp_flags(servers: Mapping[str, list[str]]) -> list[str]:
    config = {
        name: {"type": "local", "command": argv[0], "args": argv[1:], "tools": ["*"]}
        for name, argv in servers.items()
    }
    return ["--additional-mcp-config", json.dumps({"mcpServers": config})] if servers else []


async def _run(flags: list[str], task: Task) -> Turn:
    model = [f"--model={await _own_name_for(task.model)}"] if task.model else []
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as folder:
        report = Path(folder, "usage.json")
        argv = [*_HEADLESS, *model, *flags, f"--usage-output-file={report}"]
        task = replace(task, confinement=task.confinement.widened(writable=[report.parent]))
        turn = await run_events(argv, task, _Events)
        turn.usage = _usage_of_session(report).tokens_since(task.spent_before)
    return turn


def _usage_of_session(report: Path) -> Usage:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        models = [
            each["usage"] for each in json.loads(report.read_bytes())["modelMetrics"].values()
        ]
        return Usage.of_call(
            input_tokens=sum(each["inputTokens"] for each in models),
            output_tokens=sum(each["outputTokens"] for each in models),
            cost_usd=None,
        )
    return UNMETERED_CALL


class _Events(EventReader):
    _lost_connection = False

    def read_event(self, event: Any) -> None:
        data: Any = event.get("data")
        match event["type"]:
            case "assistant.message" if data["content"]:
                self.turn.text = str(data["content"])
                self.on_activity(self.turn.text)
            case "tool.execution_start":
                given = data["arguments"]
                self.on_activity(
                    f"{data['toolName']} {given.get('command') or given.get('path') or ''}"
                )
            case "model.call_failure":
                self._lost_connection = data["failureKind"] == "transport"
            case "session.error":
                status = _STATUSES.get(data.get("errorType")) or data.get("statusCode")
                otherwise = "unreachable" if self._lost_connection else "crashed"
                self.turn.fault = provider_fault(str(data["message"]), status, otherwise=otherwise)
            case "result":
                self.turn.session_id = event["sessionId"]
                if event["exitCode"] == 0 and self.turn.fault == NO_RESULT:
                    self.turn.fault = None
            case _:
                pass
