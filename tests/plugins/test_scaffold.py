"""What `plugin new` writes works as it stands, in each role and language."""

import shutil
import subprocess
import sys

import pytest

from support.command import wait_until
from support.roles import data_of
from support.runs import HONEST, numbered

TESTS = {"python": [sys.executable, "-m", "unittest"], "node": ["node", "--test"]}


@pytest.fixture(params=["python", pytest.param("node", marks=pytest.mark.tools)])
def scaffold(request, bench):
    def create(*flags):
        ooo, language = bench.ooo, request.param
        if language == "node":
            (ooo.tools / "node").symlink_to(shutil.which("node"))
        folder = ooo.root / "mine"
        ooo("plugin", "new", folder, "--language", language, *flags)
        subprocess.run(TESTS[language], cwd=folder, env=ooo.env, check=True, capture_output=True)
        ooo("plugin", "install", "--editable", folder, "--yes")
        bench.seed(*numbered(1))
        return ooo

    return create


def test_a_command(scaffold):
    assert scaffold()("mine", "greet", "Ada").out == "Hello, Ada!\n"


def test_a_check(scaffold, bench):
    scaffold("--role", "check")
    bench.write({"old": "DO NOT SHIP\n"})
    bench.agent(f"{HONEST}; echo more >> old; echo DO NOT SHIP > new")

    (guard,) = bench.run("--retries", "0", code=1)["mechanical"]

    assert guard["output"].strip() == "new:1: Remove DO NOT SHIP."


def test_a_veto(scaffold, bench):
    ooo = scaffold("--role", "veto")
    bench.agent(f"{HONEST}; touch LICENSE")

    assert "Only a person" in ooo("run", bench.seed_file, code=1).err


def test_a_listener(scaffold, bench):
    log = data_of(scaffold("--role", "listener"), "mine") / "runs.log"
    bench.agent(HONEST)

    line = f"run.completed: {bench.run()['session_id']} in project\n"

    assert wait_until(lambda: log.exists() and log.read_text()) == line


def test_a_runtime(scaffold, bench):
    scaffold("--role", "runtime")("plugin", "trust", "mine", "--scope", "role:runtime")
    bench.seed({"description": "The task is noted", "verify_command": "grep noted TASK.md"})

    assert bench.run("--runtime", "mine")["applied"]


def test_a_model(scaffold):
    ooo = scaffold("--role", "model")
    ooo("plugin", "trust", "mine", "--scope", "role:model")

    asked = ooo("qa", "Hello", "--quality-bar", "Polite", "--llm-backend", "mine", code=3)

    assert "mine has no provider yet" in asked.err
