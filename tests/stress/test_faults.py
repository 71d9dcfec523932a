"""Crowds, full disks, damaged files, and agents and servers that misbehave."""

import json
import os
import random
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest

from support.marketplace import Market
from support.plugins import events, install, kinds
from support.runs import HONEST, evidence, numbered, statuses
from support.web_server import serving

pytestmark = pytest.mark.stress


@pytest.fixture(autouse=True)
def _two_criteria(bench, assert_tidy):
    bench.seed(*numbered(2))
    bench.agent(HONEST)
    yield
    assert_tidy(bench.ooo)
    assert list(bench.ooo.home.glob("runs/*/copies/*")) == []


def test_eight_processes_on_one_new_store(bench):
    ooo = bench.ooo
    folders = [ooo.root / f"project {number}" for number in range(8)]
    for folder in folders:
        folder.mkdir()
    runs = [ooo.start("run", bench.seed_file, "--json", "--project-dir", each) for each in folders]
    reports = [json.loads(run.communicate()[0]) for run in runs]
    install(ooo, files={"main.py": "print('went')"})
    calls = [ooo.start("probe", "go") for _ in range(8)]

    assert [call.communicate()[0] for call in calls] == ["went\n"] * 8
    assert [statuses(report) for report in reports] == [["passed", "passed"]] * 8
    assert all((folder / "2.txt").exists() for folder in folders)
    assert kinds(events(ooo, "--plugin", "probe")).count("completed") == 8
    ooo("audit", "verify")


@pytest.fixture
def small_disk(ooo):
    """The Ouroboros home, on a file system of 8 MB."""
    ooo.home.mkdir(mode=0o700)
    subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "small", ooo.home], check=True
    )
    yield ooo.home
    subprocess.run(["umount", ooo.home], check=True)


def fill(disk, spare):
    with suppress(OSError):
        (disk / "filler").write_bytes(bytes(8 << 20))
    os.truncate(disk / "filler", max(0, (disk / "filler").stat().st_size - spare))


@pytest.mark.parametrize("spare", [0, 40_000, 150_000, 300_000, 450_000, 600_000])
def test_a_full_disk_is_named_and_the_run_goes_on_once_there_is_room(bench, small_disk, spare):
    fill(small_disk, spare)

    stopped = bench.ooo("run", bench.seed_file, "--session-id", "mine", "--retries", "0", code=None)
    (small_disk / "filler").unlink()

    assert stopped.code == 0 or "space" in stopped.err + stopped.out, stopped
    assert statuses(bench.run("--session-id", "mine")) == ["passed", "passed"]
    assert bench.files() == {"1.txt": "1\n", "2.txt": "2\n"}


def test_an_apply_that_fills_the_projects_disk_changes_nothing(bench, request):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "small", bench.project], check=True)
    request.addfinalizer(lambda: subprocess.run(["umount", bench.project], check=True))
    before = {"a": "first\n", "b": "second\n", "c": "third\n"}
    bench.write(before)
    bench.agent(f'{HONEST}; [ "$ID" = 1 ] || exit 0; rm c; seq 30000 | tee -a a >> b')

    stopped = bench.ooo("run", bench.seed_file, code=1)

    assert "Nothing was changed: b: No space left" in stopped.err
    assert bench.files() == before


def test_a_full_disk_leaves_the_installed_plugins_as_they_were(ooo, small_disk):
    install(ooo, files={"main.py": "print('old')"})
    (ooo.root / "sources/probe/main.py").write_text("print('new')" + " " * 500_000)
    fill(small_disk, 200_000)

    refusal = ooo("plugin", "install", ooo.root / "sources/probe", "--yes", code=1)
    (small_disk / "filler").unlink()

    assert "space" in refusal.err
    assert ooo("probe", "go").out == "old\n"


def test_a_damaged_checkpoint_cannot_turn_a_failure_into_a_pass(bench):
    bench.agent("true")
    bench.run("--retries", "0", code=1)
    with closing(sqlite3.connect(bench.ooo.home / "events.db")) as database, database:
        forged = database.execute(
            "UPDATE checkpoints SET state = replace(state, 'failed', 'passed')"
        )
        assert forged.rowcount

    assert statuses(bench.ooo("status", "latest", "--json").json) == ["failed", "failed"]


def test_a_damaged_lock_is_named_and_stops_plugins_alone(bench):
    install(bench.ooo)
    lock = bench.ooo.home / "plugins.lock"
    lock.write_bytes(damaged := lock.read_bytes()[:-40] + b"\xff\0")

    assert "plugins.lock" in bench.ooo("probe", "go", code=None).err
    assert "plugins.lock" in bench.ooo("plugin", "remove", "probe", code=None).err
    assert statuses(bench.run()) == ["passed", "passed"]
    assert lock.read_bytes() == damaged


@pytest.mark.parametrize("seed", range(int(os.environ.get("KILLS", "15")) // 3))
def test_a_damaged_database_is_named_and_passes_nothing(bench, seed):
    bench.agent("true")
    bench.run("--retries", "0", code=1)
    path, chance = bench.ooo.home / "events.db", random.Random(seed)
    content = bytearray(path.read_bytes())
    for _ in range(4):
        start = chance.randrange(len(content) - 600)
        content[start : start + 600] = chance.randbytes(600)
    path.write_bytes(content)

    shown = bench.ooo("status", "latest", "--json", code=None)

    assert "events.db" in shown.err if shown.code else statuses(shown.json) == ["failed", "failed"]
    path.unlink()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("yes", "after printing 2,000,000 lines"),
        ("cat /dev/zero", "after printing 128 MB"),
        ("(setsid sleep 600 &); trap '' TERM; sleep 600", "no output and no activity"),
        (r"printf '\377\376\0\033[2J' | tee /dev/stderr; exit 3", "exited with 3"),
    ],
)
def test_an_agent_that_floods_hangs_or_prints_garbage(bench, script, cause):
    bench.seed(*numbered(1))
    bench.agent(script)

    report = bench.run("--retries", "0", code=1, env={"OUROBOROS_IDLE_TIMEOUT": "2"})

    assert cause in evidence(report)
    assert "\033" not in bench.ooo("status", "latest").out


def test_an_index_that_stalls_is_given_up_and_what_is_installed_still_runs(ooo):
    (ooo.root / "operator").mkdir()
    market = Market(ooo.root / "operator")
    market.publish(files={"main.py": "print('old')"})
    fingerprint = market.add("own", market.folder).fingerprint
    with serving(market.folder) as server:
        ooo("marketplace", "add", "acme", server.url, "--fingerprint", fingerprint)
        ooo("plugin", "install", "hello", "--yes")
        server.routes["/metadata/timestamp.json"] = lambda handler: time.sleep(40)

        refusal = ooo("marketplace", "refresh", code=1)

        assert "30 s" in refusal.err + refusal.out
        assert ooo("hello", "go").out == "old\n"
