"""The user's coding agent, as a run calls it: with the MCP servers, and under the watchdog."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...kernel.home import Home
from ...kernel.process.shell import UNATTENDED
from ...kernel.redaction import redact_text
from ...kernel.runtimes.budget import Meter
from ...kernel.runtimes.contract import Access, AgentRuntime, Task, Turn
from ...kernel.runtimes.factory import permitted
from ...kernel.runtimes.mcp.bridge import Bridge
from ...kernel.runtimes.mcp.relay import relays
from ...kernel.runtimes.through_outages import work_through_outages
from ...kernel.settings import Settings
from ...kernel.workspace.checkouts import Checkout
from .agent_logs import save_told, unused_log
from .watchdog import watched

# The watchdog ends an attempt. The process's own deadline is for when that fails.
_BACKSTOP_SECONDS = 30


@dataclass(frozen=True)
class Agent:
    runtime: AgentRuntime
    bridge: Bridge
    settings: Settings
    home: Home
    logs: Path
    meter: Meter

    @property
    def name(self) -> str:
        return self.runtime.name

    @property
    def can_read_only(self) -> bool:
        return self.runtime.can_read_only

    def permitted(self, needed: Access) -> Access:
        return permitted(needed if self.can_read_only else "full", self.settings)

    def task(self, prompt: str, checkout: Checkout, ids: Sequence[str], log_name: str) -> Task:
        self.logs.mkdir(exist_ok=True)
        return Task(
            prompt=prompt,
            folder=checkout.folder,
            timeout=self.settings.attempt_timeout + _BACKSTOP_SECONDS,
            criteria=tuple(ids),
            variables={**UNATTENDED, **checkout.variables, "OUROBOROS_CRITERION": " ".join(ids)},
            confinement=checkout.confinement,
            home=checkout.agent_home,
            redirect=checkout.redirect.word,
            log=unused_log(self.logs, log_name),
        )

    async def call(self, task: Task) -> Turn:
        """Waits out its provider's outages, which take none of the attempt's time."""
        limits, used = (self.settings.attempt_timeout, self.settings.idle_timeout), 0.0

        async def try_once(task: Task) -> Turn:
            nonlocal used
            begun = time.monotonic()
            turn = await watched(self.runtime, task, *limits, used)
            used += time.monotonic() - begun if turn.was_served else 0
            return turn

        save_told(task)
        async with relays(self.bridge, self.home) as relayed:
            confinement = task.confinement.widened(writable=relayed.folders)
            task = replace(task, mcp_servers=relayed.commands, confinement=confinement)
            turn = await work_through_outages(try_once, task, self.name, self.meter)
        return replace(turn, text=redact_text(turn.text))

    def outage(self, turn: Turn) -> str:
        """Why no call can be served for now, and what to do about it. Empty if one can."""
        error = turn.fault and turn.fault.outage(self.name)
        return f"{error.message} {error.hint}" if error else ""
