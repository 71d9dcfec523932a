"""Runtime `acp`: any agent that speaks the Agent Client Protocol, started by `agent_command`."""

from collections.abc import Mapping
from typing import Any

from ..settings import Settings
from .acp_turn import allow_nothing, take_turn
from .contract import Task, Turn
from .headless import question, split_command, with_schema


class AnyAcp:
    name = "acp"
    # We can refuse its permission requests, but an unknown agent may write without asking.
    can_read_only = False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._argv = split_command(settings.agent_command, self.name)

    async def work(self, task: Task) -> Turn:
        return await take_turn(self._argv, task)

    async def answer(self, prompt: str, schema: Mapping[str, Any]) -> Turn:
        with question(with_schema(prompt, schema), self._settings) as task:
            return await take_turn(self._argv, task, allow_nothing)
