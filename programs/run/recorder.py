"""Writes a run's events, and what has to be written along with some of them."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from ...kernel.evaluation.memory import Memory
from ...kernel.runtimes.usage import Usage
from ...kernel.tree.events import CriterionBaselined, ModelCalled, RunEvent, RunPrepared
from ...kernel.tree.records import RunJournal
from ...kernel.tree.run import Run
from ...kernel.workspace.environment import Environment
from .written_checks import save_check

_EVENTS_BETWEEN_CHECKPOINTS = 250


class Recorder:
    def __init__(self, journal: RunJournal, memory: Memory, checks_folder: Path) -> None:
        self._journal = journal
        self._memory = memory
        self._checks_folder = checks_folder
        self._checkpointed = journal.sequence
        self._adding = asyncio.Lock()

    @property
    def run(self) -> Run:
        return self._journal.state

    @property
    def is_taken_over(self) -> bool:
        return self._journal.is_taken_over

    async def record(self, *events: RunEvent) -> None:
        written = [
            (self.run.tree.nodes[event.criterion].criterion, event.written)
            for event in events
            if isinstance(event, CriterionBaselined) and event.written
        ]
        # The file first: on a resume, one that differs from the record is taken for the user's.
        for criterion, check in written:
            save_check(self._checks_folder, criterion, check)
        await self._journal.record(*events)
        for criterion, check in written:
            await self._memory.remember_written_check(criterion, check)
        if self._journal.sequence >= self._checkpointed + _EVENTS_BETWEEN_CHECKPOINTS:
            self._checkpointed = self._journal.sequence
            await self._journal.checkpoint()

    async def record_usage(self, criteria: Sequence[str], usage: Usage) -> None:
        await self.record(ModelCalled(criteria=tuple(criteria), usage=usage))

    async def record_environment(self, environment: Environment) -> None:
        if environment != self.run.environment:
            await self.record(RunPrepared(environment=environment))

    async def add_environment(self, seen: Environment) -> None:
        """Where steps are done on several machines."""
        async with self._adding:
            known = self.run.environment
            await self.record_environment(known.together_with(seen) if known else seen)

    async def remember_passes(self) -> None:
        """So that a later run need not have the same work done again."""
        for node in self.run.tree.nodes.values():
            was_worked_on = node.attempts and node.decides_the_run and node.source != "project"
            if was_worked_on and node.verdict and node.verdict.status == "passed":
                await self._memory.remember_pass(node, node.verdict, self.run.id)
