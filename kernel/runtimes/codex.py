"""Codex CLI, headless."""

import json
from collections.abc import Mapping
from typing import Any

from ..settings import Settings
from .contract import Access, Task, Turn
from .faults import provider_fault
from .headless import EventReader, question, run_events
from .usage import Usage

_HEADLESS = ["codex", "exec", "--json", "--skip-git-repo-check", "-c", 'approval_policy="never"']
_TOOLS = ("shell_tool", "unified_exec", "multi_agent", "goals", "view_image")
_SANDBOXES: dict[Access, str] = {
    "read": "read-only",
    # It reads files through its shell, so "edit" cannot be narrower than "full".
    "edit": "workspace-write",
    "full": "workspace-write",
    "unrestricted": "danger-full-access",
}


class Codex:
    name = "codex"
    can_read_only = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def work(self, task: Task) -> Turn:
        flags = _sandbox_flags(task)
        for name, argv in task.mcp_servers.items():
            flags += ["-c", _mcp_setting(name, argv)]
        return await _run([*flags, "resume", task.resume.id] if task.resume else flags, task)

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        flags = ["-s", "read-only", "--ephemeral", "--output-schema", "schema.json"]
        # As settings, because `--disable` fails on a feature that this version does not know.
        flags += [word for tool in _TOOLS for word in ("-c", f"features.{tool}=false")]
        flags += ["-c", 'web_search="disabled"']
        with question(prompt, self._settings) as task:
            (task.folder / "schema.json").write_text(json.dumps(schema))
            return await _run(flags, task)


def _sandbox_flags(task: Task) -> list[str]:
    """Turns Codex's own sandbox off inside ours, where it cannot start."""
    if task.is_confined:
        return ["-s", _SANDBOXES["unrestricted"]]
    roots = json.dumps(list(map(str, task.confinement.bounds.writable)), ensure_ascii=False)
    # Without the network it cannot open a loopback socket either.
    settings = f"sandbox_workspace_write={{network_access=true, writable_roots={roots}}}"
    return ["-s", _SANDBOXES[task.access], "-c", settings]


def _mcp_setting(name: str, argv: list[str]) -> str:
    """A `-c` setting, in TOML. Without the approval mode, Codex cancels every tool call."""
    command, args = (json.dumps(each, ensure_ascii=False) for each in (argv[0], argv[1:]))
    rest = 'required=true, default_tools_approval_mode="approve"'
    return f"mcp_servers.{name}={{command={command}, args={args}, {rest}}}"


async def _run(flags: list[str], task: Task) -> Turn:
    model = [f"--model={task.model}"] if task.model else []
    return await run_events([*_HEADLESS, *model, *flags, "-"], task, _Events)


class _Events(EventReader):
    def read_event(self, event: Any) -> None:
        # Events of type `error` are retries and warnings. Only `turn.failed` is fatal.
        match event["type"]:
            case "thread.started":
                self.turn.session_id = event["thread_id"]
            case "item.started":
                self.turn.used_tools = True
                self.on_activity(event["item"].get("command") or event["item"]["type"])
            case "item.completed" if event["item"]["type"] == "agent_message":
                self.turn.text = str(event["item"]["text"])
                self.on_activity(self.turn.text)
            case "item.completed" if event["item"]["type"] == "file_change":
                self.turn.used_tools = True
            case "turn.completed":
                tokens = {name: event["usage"][name] for name in ("input_tokens", "output_tokens")}
                of_session = Usage.of_call(**tokens, cost_usd=None)
                self.turn.usage = of_session.tokens_since(self.task.spent_before)
                self.turn.fault = None
            case "turn.failed":
                # It gives words alone, and for an unknown model no more than the provider's.
                message = str(event["error"]["message"])
                self.turn.fault = provider_fault(message, otherwise="rejected")
            case _:
                pass
