"""A `Worker` whose agents, checks and installs are elsewhere, and the steps that it is used for."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ....kernel.cluster.jobs import Queue
from ....kernel.cluster.server import connect
from ....kernel.evaluation.checker import Checker
from ....kernel.evaluation.examiner import Examiner
from ....kernel.evaluation.trees import Trees
from ....kernel.evaluation.verdicts import Checked, CheckResult, Rules, Subject
from ....kernel.home import Home
from ....kernel.seed.model import Check
from ....kernel.workspace.checkouts import Checkout
from ....kernel.workspace.copies.installs import changed_dependency_files
from ....kernel.workspace.exchange import Exchange, commit_name
from ....kernel.workspace.stand_ins import StandIns
from ....kernel.workspace.trash import discard
from ..onlooker import BoardOnlooker
from ..recorder import Recorder
from ..steps import contract
from ..steps.performing import Advisers, perform
from ..steps.worker import Worker
from .agents import RemoteAgents
from .checks import RemoteChecks
from .dispatch import Dispatcher
from .facts import facts_of
from .messages import LockedCommit, LocksTask

_WITHOUT_A_MODEL = (contract.BaselineStep, contract.CheckStep, contract.MergeStep)


@dataclass(frozen=True)
class RemoteWorker(Worker):
    dispatcher: Dispatcher
    checks: RemoteChecks
    agents: RemoteAgents
    room_for_models: asyncio.Semaphore
    """They are asked from this machine, however many slots the workers have."""

    @property
    def examiner(self) -> Examiner:
        return _Examiner(self.checker, self.trees, self.base, self.checks)

    async def perform(self, advisers: Advisers, step: contract.Step) -> contract.StepResult:
        if isinstance(step, contract.AttemptStep):
            return await self.agents.attempt(step)
        if isinstance(step, contract.DiscoverStep):
            return await self.agents.discover(step)
        if isinstance(step, _WITHOUT_A_MODEL):
            return await perform(step, self, advisers)
        async with self.room_for_models:
            return await perform(step, self, advisers)

    async def with_fresh_locks(
        self, commit: str, parent: str, message: str, protected: Collection[str]
    ) -> str:
        repository, dispatcher = self.trees.repository, self.dispatcher
        if not await changed_dependency_files(repository, await repository.changes(parent, commit)):
            return commit
        if (await dispatcher.stand_ins.of(commit)).withheld:
            return await super().with_fresh_locks(commit, parent, message, protected)
        before, after = await dispatcher.send(parent), await dispatcher.send(commit)
        task = LocksTask(commit=after, parent=before, protected=tuple(protected))
        result = (await dispatcher.ask(task, [before, after])).result
        assert isinstance(result, LockedCommit)
        if (theirs := result.with_fresh_locks) == after:
            return commit
        dispatcher.exchange.note_on_remote(commit_name(theirs))
        return (await dispatcher.stand_ins.receive(theirs, before, parent, message)).commit


async def on_workers(
    here: Worker, home: Home, recorder: Recorder, onlooker: BoardOnlooker
) -> RemoteWorker:
    """Sends the snapshot. `here` does what cannot be left to the workers."""
    run, settings, repository = recorder.run, here.agent.settings, here.trees.repository
    assert settings.work_remote and here.copies
    stand_ins = StandIns(repository, run.base)
    facts = await facts_of(run, home, settings, (await stand_ins.of(run.base)).commit)
    exchange = Exchange(repository, settings.work_remote, facts.key)
    queue = Queue(await connect(settings))
    dispatcher = Dispatcher(queue, facts, repository, exchange, stand_ins, recorder, onlooker)
    on_remote = set(await exchange.names())
    await dispatcher.send(run.base)
    checks = RemoteChecks(dispatcher, here, here.copies, settings.jobs)
    checker = _Checker(_FilesAlone(here.trees, home), here.checker.timeout, checks)
    return RemoteWorker(
        **vars(replace(here, checker=checker)),
        dispatcher=dispatcher,
        checks=checks,
        agents=RemoteAgents(dispatcher, here, on_remote),
        room_for_models=asyncio.Semaphore(settings.jobs),
    )


class _Checker(Checker):
    """Steps ask a checker only for baselines, and for a folder to read."""

    def __init__(self, checkouts: "_FilesAlone", timeout: int, checks: RemoteChecks) -> None:
        super().__init__(checkouts, timeout)
        self._checks = checks

    async def baseline(self, check: Check, commit: str, *, is_guard: bool = False) -> CheckResult:
        return await self._checks.baseline(check, is_guard=is_guard)


@dataclass(frozen=True)
class _Examiner(Examiner):
    checks: RemoteChecks

    async def examine(
        self,
        subject: Subject,
        rules: Rules,
        commit: str,
        occasion: Hashable = None,
        *,
        again: bool = False,
        reported_before: CheckResult | None = None,
    ) -> Checked:
        return await self.checks.examine(subject, rules, commit, occasion, again=again)


@dataclass(frozen=True)
class _FilesAlone:
    """For a model to read. Nothing is installed, since nothing is run."""

    trees: Trees
    home: Home

    @asynccontextmanager
    async def borrow(self, commit: str, preferred: Path | None = None) -> AsyncGenerator[Checkout]:
        repository = self.trees.repository
        with repository.scratch_file() as index:
            root = repository.path.with_name("copies") / index.name
            checkout = Checkout(repository, self.trees.project, root, index)
            checkout.folder.mkdir(parents=True)
            try:
                await checkout.git("read-tree", "--reset", "-u", commit)
                yield checkout
            finally:
                await discard(root, self.home)
