"""Does one step of a run in the current folder, which is empty: `lone_worker.py BUNDLE < JOB`.

It prints the result as JSON, and adds the commit that it made, if any, to the bundle.
"""

import asyncio
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

from pydantic import TypeAdapter

from ouroboros.firewall.sandbox.work import proven_sandbox
from ouroboros.kernel.config import load_configuration
from ouroboros.kernel.evaluation.checker import Checker
from ouroboros.kernel.evaluation.trees import Trees
from ouroboros.kernel.home import Home
from ouroboros.kernel.process.confinement import Confinement
from ouroboros.kernel.runtimes.budget import Meter
from ouroboros.kernel.runtimes.usage import Usage
from ouroboros.kernel.tree.run import Options
from ouroboros.kernel.workspace.bounds import bounds_around
from ouroboros.kernel.workspace.copies import open_copies
from ouroboros.kernel.workspace.project import Project
from ouroboros.kernel.workspace.repository import Repository
from ouroboros.kernel.workspace.surroundings import Surroundings
from ouroboros.programs.run.agent import Agent
from ouroboros.programs.run.services import find_services
from ouroboros.programs.run.steps.contract import TaggedStep
from ouroboros.programs.run.steps.performing import perform_on_worker
from ouroboros.programs.run.steps.worker import Worker


def git(repository, *words):
    subprocess.run(["git", "--git-dir", repository.path, *words], check=True, stdout=sys.stderr)


async def main(bundle, job):
    home, project = Home(Path("state").resolve()), Project(root=Path("empty").resolve())
    project.root.mkdir()
    home.create()
    repository = Repository(home.path / "work.git")
    await repository.create(project.object_format)
    git(repository, "fetch", "--quiet", bundle, "refs/heads/*:refs/heads/*")

    recorded = Options.model_validate(job["options"]).recorded
    settings = load_configuration(home).settings.with_flags(**recorded)
    services = find_services(home, settings, consensus=False)
    meter = Meter(settings, Usage, record=None)
    bounds = bounds_around(project, home, settings)
    confinement = Confinement(await proven_sandbox(home), bounds, home.ports_lock)
    surroundings, base = Surroundings(project, home, confinement), job["base"]
    async with open_copies(
        surroundings, repository, base, home.path / "copies", setup=None
    ) as copies:
        worker = Worker(
            trees=Trees(repository, project),
            base=base,
            checker=Checker(copies, settings.check_timeout, base),
            agent=Agent(
                services.runtime, services.bridge, settings, home, home.path / "logs", meter
            ),
            agent_folders=copies.for_agents,
            copies=copies,
            onlooker=SimpleNamespace(activity=lambda ids, text: None, warn=sys.exit),
        )
        step = TypeAdapter(TaggedStep).validate_python(job["step"])
        result = await perform_on_worker(step, worker)

    if step.kind == "attempt":
        git(repository, "update-ref", "refs/heads/work", result.work.commit)
        git(repository, "bundle", "create", "--quiet", bundle, "--branches")
    print(result.model_dump_json())


asyncio.run(main(sys.argv[1], json.load(sys.stdin)))
