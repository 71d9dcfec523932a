"""Runtime `command`: any executable as an agent."""

from collections import deque

from ..redaction import redact_text
from ..settings import Settings
from .contract import Task, Turn
from .headless import run_agent, split_command, with_variables

LONGEST_LINE = 20_000


class Command:
    name = "command"
    can_read_only = False

    def __init__(self, settings: Settings) -> None:
        self._argv = split_command(settings.agent_command, self.name)

    async def work(self, task: Task) -> Turn:
        last_lines: deque[str] = deque(maxlen=40)

        def read_line(line: str) -> None:
            last_lines.append(line[:LONGEST_LINE])
            task.on_activity(line)

        task = with_variables(task, OUROBOROS_AGENT_MODEL=task.model or "")
        fault = await run_agent(self._argv, task, read_line)
        lines = redact_text("\n".join(last_lines)).split("\n")
        return Turn("\n".join(line[:1000] for line in lines), fault=fault)
