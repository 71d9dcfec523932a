"""Gemini CLI, over ACP: headless, it takes MCP servers only from a settings file."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..settings import Settings
from .acp_turn import PermissionRule, allow_nothing, allow_within_access, take_turn
from .contract import Task, Turn
from .headless import question, with_schema

# `--skip-trust` lets it work in the folder, and still loads none of the project's settings.
_ACP = ["gemini", "--acp", "--skip-trust"]
_NO_TOOLS = '[[rule]]\ntoolName = "*"\ndecision = "deny"\npriority = 999\n'
_LONG_SECONDS = 120


class Gemini:
    name = "gemini"
    can_read_only = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def work(self, task: Task) -> Turn:
        # In its default mode it asks before every edit and command, and we answer.
        mode = "yolo" if task.access == "unrestricted" else "default"
        return await _run([f"--approval-mode={mode}"], task, allow_within_access)

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        with question(with_schema(prompt, schema), self._settings) as task:
            policy = task.folder / "policy.toml"
            policy.write_text(_NO_TOOLS)
            return await _run([f"--policy={policy}"], task, allow_nothing)


async def _run(flags: list[str], task: Task, rule: PermissionRule) -> Turn:
    model = [f"--model={task.model}"] if task.model else []
    begun = time.monotonic()
    turn = await take_turn([*_ACP, *model, *flags], replace(task, model=None), rule)
    # It tries ten times in over three minutes, silently, and only a settings file changes that.
    if turn.fault and time.monotonic() - begun > _LONG_SECONDS:
        turn.fault = replace(turn.fault, was_retried=True)
    return turn
