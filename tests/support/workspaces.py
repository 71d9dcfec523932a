"""A run's snapshot and confined copies, in this process and with no run around them."""

import asyncio
import os
import time
from typing import NamedTuple

from ouroboros.firewall.sandbox.work import WorkSandbox
from ouroboros.kernel.home import Home
from ouroboros.kernel.process.confinement import Confinement
from ouroboros.kernel.process.shell import run_shell
from ouroboros.kernel.settings import Settings
from ouroboros.kernel.workspace.applying import Edit
from ouroboros.kernel.workspace.bounds import bounds_around
from ouroboros.kernel.workspace.copies import open_copies
from ouroboros.kernel.workspace.environment import Environment
from ouroboros.kernel.workspace.project import Project, locate_project
from ouroboros.kernel.workspace.repository import Repository
from ouroboros.kernel.workspace.snapshots import take_snapshot
from ouroboros.kernel.workspace.surroundings import Surroundings


class Tried(NamedTuple):
    project: Project
    repository: Repository
    work: Edit
    environment: Environment
    output: str
    """Of the check."""

    @property
    def files(self):
        """The new content of each file that the work changed. None for one that it removed."""
        return asyncio.run(read_changes(self.repository, *self.work))


async def read_changes(repository, old, new):
    return {
        path: (await repository.read(entry.blob)).decode() if int(entry.blob, 16) else None
        for path, _, entry in await repository.changes(old, new)
    }


def try_work(bench, monkeypatch, script, check=None):
    """Runs `script` as an agent and then `check` on its work. Both must succeed."""
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in bench.ooo.env.items():
        monkeypatch.setenv(name, value)
    return asyncio.run(_try_work(bench.project, Home(bench.ooo.home), script, check))


async def _try_work(folder, home, script, check):
    home.create()
    project, repository = await locate_project(folder, home), Repository(home.path / "work.git")
    base = await take_snapshot(project, repository, home, (), starts_run=True)
    bounds = bounds_around(project, home, Settings())
    surroundings = Surroundings(project, home, Confinement(WorkSandbox(home), bounds))
    place, output = home.path / "copies", ""
    async with open_copies(surroundings, repository, base, place, setup=None) as copies:
        async with copies.for_agents.borrow(base) as copy:
            begun = time.time_ns()
            await _run(script, copy)
            commit = (await copy.capture(base, "The work", (), (), begun)).commit
        if check:
            async with copies.borrow(commit) as copy:
                output = await _run(copy.redirect.text(check), copy)
    return Tried(project, repository, Edit(base, commit), copies.environment, output)


async def _run(script, copy):
    output = bytearray()
    done = await run_shell(script, copy.folder, copy.variables, copy.confinement, 60, output.extend)
    assert done.succeeded, output.decode()
    return output.decode()
