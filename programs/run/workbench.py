"""Everything that the steps of one run share."""

import asyncio
import time
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...kernel.context import Context, User
from ...kernel.evaluation.evaluator import Evaluator
from ...kernel.evaluation.judges import create_judges
from ...kernel.evaluation.memory import Memory
from ...kernel.evaluation.trees import Trees
from ...kernel.home import Home
from ...kernel.runtimes.budget import Meter
from ...kernel.runtimes.contract import AgentRuntime, AgentSession
from ...kernel.runtimes.factory import create_agent_runtime
from ...kernel.runtimes.mcp.bridge import Bridge
from ...kernel.runtimes.mcp.relay import bridge_for_agents
from ...kernel.runtimes.model import Model, find_model
from ...kernel.runtimes.usage import Usage
from ...kernel.settings import Settings
from ...kernel.tree.nodes import Node
from ...kernel.tree.records import RunJournal
from ...kernel.tree.run import Run
from ...kernel.workspace.checkouts import Checkouts
from ...kernel.workspace.copies import Copies
from ...kernel.workspace.environment import Environment
from ...kernel.workspace.in_place import InPlace
from ..survey import Survey, survey_folder
from .board import Board
from .delivery.places import copies_of, surroundings_of
from .delivery.storage import checks_folder, repository_of
from .watchdog import Watchdog


class Resumable(NamedTuple):
    session: AgentSession
    folder: Path
    model: str | None


@dataclass
class Workbench:
    journal: RunJournal
    settings: Settings
    user: User
    board: Board
    meter: Meter
    runtime: AgentRuntime
    model: Model | None
    """For planning. The evaluator has the judges."""
    bridge: Bridge
    evaluator: Evaluator
    checkouts: Checkouts
    """For agents."""
    copies: Copies | None
    """None in place."""
    home: Home
    watchdog: Watchdog
    logs: Path
    checks_folder: Path
    resumable: dict[tuple[str, ...], Resumable] = field(
        default_factory=dict[tuple[str, ...], Resumable]
    )
    """By the ids of an attempt's criteria. Not stored: copies do not outlive the process."""
    opened: int = field(default_factory=time.time_ns)
    """Before any copy was made."""
    starting: asyncio.Lock = field(default_factory=asyncio.Lock)
    landing: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def run(self) -> Run:
        return self.journal.state

    def nodes(self, ids: Sequence[str]) -> list[Node]:
        return [self.run.tree.nodes[id] for id in ids]

    async def with_fresh_locks(
        self, commit: str, parent: str, message: str, protected: Collection[str]
    ) -> str:
        """In place, nothing is installed, so the agent must keep the lock files itself."""
        if self.copies is None:
            return commit
        return await self.copies.with_fresh_locks(commit, parent, message, protected)

    async def survey(self, commit: str, about: Sequence[Node]) -> Survey:
        files = await self.evaluator.trees.files(commit)
        topic = "\n".join([self.run.seed.goal, *(node.criterion.description for node in about)])
        async with self.evaluator.checkouts.borrow(commit) as checkout:
            return survey_folder(checkout.folder, files, topic)


class _Places(NamedTuple):
    for_agents: Checkouts
    for_checks: Checkouts
    copies: Copies | None


@asynccontextmanager
async def equipped(
    context: Context, journal: RunJournal, watchdog: Watchdog
) -> AsyncGenerator[Workbench]:
    async def record(environment: Environment) -> None:
        if environment != journal.state.environment:
            await journal.record("run.prepared", environment=environment)

    run = journal.state
    if run.options.in_place:
        surroundings = await surroundings_of(context, run)
        await record(Environment(sandbox=surroundings.sandbox_name))
        folder = InPlace(repository_of(context.home, run.id), surroundings, run.seed.artifacts)
        yield _workbench(context, journal, watchdog, _Places(folder, folder.for_checks, None))
        return
    async with copies_of(context, run) as copies:
        if run.environment:
            copies.environment = copies.environment.but(ran=run.environment.ran)
        copies.on_change = record
        await record(copies.environment)
        yield _workbench(context, journal, watchdog, _Places(copies.for_agents, copies, copies))


def _workbench(
    context: Context, journal: RunJournal, watchdog: Watchdog, places: _Places
) -> Workbench:
    run = journal.state
    settings = context.settings.with_flags(**run.options.flags)
    folder = context.home.run_folder(run.id)
    (folder / "logs").mkdir(exist_ok=True)

    async def record_usage(criteria: Sequence[str], usage: Usage) -> None:
        await journal.record("model.called", criteria=criteria, usage=usage)

    meter = Meter(settings, lambda: journal.state.usage, record_usage)
    trees = Trees(repository_of(context.home, run.id), run.project)
    evaluator = Evaluator(
        trees=trees,
        base=run.base,
        checkouts=places.for_checks,
        memory=Memory(context.store, trees, run.seed),
        judges=create_judges(run.seed, settings, meter, always_consensus=run.options.consensus),
        check_timeout=settings.check_timeout,
    )
    board = Board(context.user, run)
    journal.on_change = board.update
    return Workbench(
        journal=journal,
        settings=settings,
        user=context.user,
        board=board,
        meter=meter,
        runtime=create_agent_runtime(settings),
        model=find_model(settings, "planning"),
        bridge=bridge_for_agents(context.home, settings),
        evaluator=evaluator,
        checkouts=places.for_agents,
        copies=places.copies,
        home=context.home,
        watchdog=watchdog,
        logs=folder / "logs",
        checks_folder=checks_folder(context.home, run.id),
    )
