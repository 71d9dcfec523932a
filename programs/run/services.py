"""The agent and the models that a run's settings name."""

from dataclasses import dataclass

from ...kernel.evaluation.judges import find_judges
from ...kernel.home import Home
from ...kernel.runtimes.contract import AgentRuntime
from ...kernel.runtimes.factory import create_agent_runtime
from ...kernel.runtimes.mcp.bridge import Bridge
from ...kernel.runtimes.mcp.relay import bridge_for_agents
from ...kernel.runtimes.model import Model, find_model
from ...kernel.settings import Settings


@dataclass(frozen=True)
class Services:
    settings: Settings
    runtime: AgentRuntime
    bridge: Bridge
    planner: Model | None
    judges: tuple[Model, dict[str, Model]] | None
    """The judge, and the voters of a consensus by name."""


def find_services(home: Home, settings: Settings, *, consensus: bool) -> Services:
    return Services(
        settings=settings,
        runtime=create_agent_runtime(settings),
        planner=find_model(settings, "planning"),
        bridge=bridge_for_agents(home, settings),
        judges=find_judges(settings, required=consensus),
    )
