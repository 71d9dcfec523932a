"""Kiro CLI, over ACP. Written from its documentation: it was never run against the real one."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..settings import Settings
from .acp_turn import PermissionRule, allow_nothing, allow_within_access, take_turn
from .contract import Access, Task, Turn
from .headless import question, with_schema

# Its engines name the same tools differently.
_READING = ["read", "fs_read", "grep", "glob"]
_EDITING = [*_READING, "write", "fs_write"]
_TRUSTED: dict[Access, list[str]] = {
    "read": _READING,
    "edit": _EDITING,
    "full": [*_EDITING, "shell", "execute_bash"],
}


class Kiro:
    name = "kiro"
    can_read_only = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def work(self, task: Task) -> Turn:
        if task.access == "unrestricted":
            return await _run("--trust-all-tools", task, allow_within_access)
        trusted = [*_TRUSTED[task.access], *(f"@{name}" for name in task.mcp_servers)]
        return await _run(f"--trust-tools={','.join(trusted)}", task, allow_within_access)

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        with question(with_schema(prompt, schema), self._settings) as task:
            return await _run("--trust-tools=", task, allow_nothing)


async def _run(trust: str, task: Task, rule: PermissionRule) -> Turn:
    model = [f"--model={task.model}"] if task.model else []
    return await take_turn(["kiro-cli", "acp", trust, *model], replace(task, model=None), rule)
