"""The personas have no tools. Where the user has MCP servers, an agent consults those first."""

import tempfile
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from ....kernel.context import Context
from ....kernel.process.confinement import Confinement
from ....kernel.prompts import render_prompt
from ....kernel.runtimes.contract import AgentRuntime, Task, Turn
from ....kernel.runtimes.factory import chosen_runtime, create_agent_runtime
from ....kernel.runtimes.headless import question
from ....kernel.runtimes.mcp.bridge import Bridge
from ....kernel.runtimes.mcp.relay import bridge_for_agents, relays
from ....kernel.runtimes.through_outages import work_through_outages
from ....kernel.workspace.bounds import bounds_around
from ....kernel.workspace.project import find_project
from ...sessions.consultation import ConsultationJournal
from ...sessions.spending import meter_of

KEPT_CHARACTERS = 8000


async def investigate(
    context: Context, journal: ConsultationJournal, values: Mapping[str, object]
) -> str:
    """The agent works in an empty folder, so it can harm nothing even without a read-only mode."""
    settings = journal.state.settings(context)
    bridge = bridge_for_agents(context.home, settings)
    if not bridge.servers:
        return ""
    if chosen_runtime(settings) in (None, "command"):
        context.user.tell("No agent is at hand that could use your MCP servers.")
        return ""
    runtime, meter = create_agent_runtime(settings), meter_of(context, journal)
    prompt = render_prompt(__file__, "investigate", **values)
    with meter.spending(), question(prompt, settings) as task:
        turn = await work_through_outages(
            partial(_consult, context, runtime, bridge),
            replace(task, model=settings.agent_model),
            runtime.name,
            meter,
        )
        await meter.record((), turn.usage)
    if turn.fault:
        turn.fault.raise_if_outage(runtime.name)
        context.user.tell(f"Your MCP servers were not consulted: {turn.fault.message}")
        return ""
    return turn.text[-KEPT_CHARACTERS:]


async def _consult(context: Context, runtime: AgentRuntime, bridge: Bridge, task: Task) -> Turn:
    home = context.home
    home.create()
    bounds = bounds_around(await find_project(context.cwd, home), home, context.settings)
    confinement = Confinement(await context.work_sandbox(), bounds)
    async with relays(bridge, home) as relayed:
        confinement = confinement.widened(readable=[task.folder], writable=relayed.folders)
        with tempfile.TemporaryDirectory(prefix="agent-", dir=home.path) as private:
            task = replace(task, confinement=confinement, home=Path(private, "home"))
            return await runtime.work(replace(task, mcp_servers=relayed.commands))
