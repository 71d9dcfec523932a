"""The agent and the models that a run's settings name."""

from dataclasses import dataclass, replace

from ...kernel.errors import BadInput
from ...kernel.evaluation.judges import find_judges
from ...kernel.home import Home
from ...kernel.process import find_executable
from ...kernel.runtimes.contract import AgentRuntime, Task, Turn
from ...kernel.runtimes.factory import AGENT_CLIS, create_agent_runtime, runtime_name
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


@dataclass
class RuntimeOfWorkers:
    """It need not be installed here."""

    name: str
    can_read_only: bool

    async def work(self, task: Task) -> Turn:
        raise AssertionError("a worker calls it")


def _is_here(runtime: str) -> bool:
    try:
        cli = AGENT_CLIS.get(runtime_name(runtime))
    except BadInput:
        return False
    return cli is None or find_executable(cli.executable) is not None


def find_services(
    home: Home, settings: Settings, *, consensus: bool, of_workers: str | None = None
) -> Services:
    """`of_workers` names the runtime, if agents are to work on other machines."""
    runtime: AgentRuntime
    for_models = settings
    if of_workers:
        runtime = RuntimeOfWorkers(of_workers, can_read_only=of_workers in AGENT_CLIS)
        # Models are asked from here, so by any agent CLI that is here if that one is not.
        for_models = replace(settings, runtime=of_workers if _is_here(of_workers) else None)
    else:
        runtime = create_agent_runtime(settings)
    return Services(
        settings=settings,
        runtime=runtime,
        planner=find_model(for_models, "planning"),
        bridge=bridge_for_agents(home, settings),
        judges=find_judges(for_models, required=consensus),
    )
