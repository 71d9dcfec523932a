"""An attempt and a check need nothing but their JSON and the commits."""

import asyncio
import json
import shutil
import subprocess
import sys
from functools import reduce
from pathlib import Path

from pydantic import TypeAdapter

import support
from ouroboros.kernel.store import open_store
from ouroboros.kernel.tree.folding import fold
from ouroboros.kernel.tree.records import RUNS
from ouroboros.programs.run.decide.decision import Record
from ouroboros.programs.run.decide.next_step import next_step
from ouroboros.programs.run.decide.results import at_end, at_start, ending, resumption
from ouroboros.programs.run.steps.contract import WorkerResult

WORKER = Path(support.__path__[0]) / "lone_worker.py"
GREETS = {"description": "It greets", "verify_command": "sh greet.sh | grep -x 'hello, world'"}


async def stored_run(home):
    async with open_store(home / "events.db") as store:
        return await RUNS.load(store, "lone")


def with_what_follows(run):
    while isinstance(decision := next_step(run, []), Record):
        run = reduce(fold, decision.events, run)
    return run


def test_an_attempt_and_a_check_run_from_json_and_a_bundle(bench, tmp_path):
    bench.commit({"greet.sh": "echo bye\n"})
    bench.write({"name.txt": "world\n"})
    bench.seed(GREETS)
    bench.agent("echo 'echo hello, $(cat name.txt)' > greet.sh")
    bench.run("--session-id", "lone", "--plan-only", code=3)
    run = asyncio.run(stored_run(bench.ooo.home))
    run = fold(run, resumption(run, run.options))
    repository, bundle = bench.ooo.home / "runs" / "lone" / "work.git", tmp_path / "commits.bundle"
    bench.git("update-ref", "refs/heads/base", run.base, cwd=repository)
    bench.git("bundle", "create", bundle, "base", cwd=repository)
    # Neither can be seen by any process from here on.
    shutil.rmtree(bench.ooo.user_home)
    shutil.rmtree(bench.project)

    for kind in ("attempt", "check", "check"):
        run = with_what_follows(run)
        step, machine = next_step(run, []), tmp_path / f"machine for the {kind}"
        assert step.kind == kind
        job = {"step": step.to_json(), "base": run.base, "options": run.options.to_json()}
        (machine / "user").mkdir(parents=True)
        done = subprocess.run(
            [sys.executable, WORKER, bundle],
            input=json.dumps(job),
            cwd=machine,
            env=bench.ooo.env | {"HOME": str(machine / "user")},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        shutil.rmtree(machine)
        result = TypeAdapter(WorkerResult).validate_json(done.stdout)
        for event in [*at_start(run, step), *at_end(run, step, result).events]:
            run = fold(run, event)

    run = with_what_follows(run)
    assert (next_step(run, []), ending(run).TYPE) == (None, "run.completed")
    assert "failed before the work, and holds now" in run.tree.nodes["1"].verdict.evidence
    assert "It greets" in bench.prompt(1)
    assert not bench.ooo.user_home.exists() and not bench.project.exists()
