"""Puts together what steps are done with: for a run on this machine, and for `ooo worker`."""

from pathlib import Path
from typing import NamedTuple

from ...kernel.context import Context
from ...kernel.evaluation.checker import Checker
from ...kernel.evaluation.memory import PassingRuns
from ...kernel.evaluation.trees import Trees
from ...kernel.home import Home
from ...kernel.runtimes.budget import Meter
from ...kernel.workspace.checkouts import Checkouts
from ...kernel.workspace.copies import Copies
from .agent import Agent
from .services import Services
from .steps.worker import Onlooker, Worker


class Folders(NamedTuple):
    for_agents: Checkouts
    for_checks: Checkouts
    copies: Copies | None


class Equipment(NamedTuple):
    """What all steps of one run share."""

    home: Home
    services: Services
    trees: Trees
    base: str
    folders: Folders
    checker: Checker

    def worker(self, logs: Path, meter: Meter, onlooker: Onlooker) -> Worker:
        services = self.services
        return Worker(
            trees=self.trees,
            base=self.base,
            checker=self.checker,
            agent=Agent(
                services.runtime, services.bridge, services.settings, self.home, logs, meter
            ),
            agent_folders=self.folders.for_agents,
            copies=self.folders.copies,
            onlooker=onlooker,
        )


def equip(
    context: Context,
    services: Services,
    trees: Trees,
    base: str,
    folders: Folders,
    passing_runs: PassingRuns | None = None,
) -> Equipment:
    checker = Checker(folders.for_checks, services.settings.check_timeout, base, passing_runs)
    return Equipment(context.home, services, trees, base, folders, checker)
