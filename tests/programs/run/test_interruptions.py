import json
import os
import signal
import sqlite3
from contextlib import closing

import pytest

from support.command import wait_until
from support.processes import is_alive, pids_in, stubborn_family
from support.runs import HONEST, numbered, statuses


@pytest.fixture
def stuck(bench):
    """A run whose first criterion has passed, and whose second agent hangs with its family."""
    bench.seed(*numbered(3))
    pids = bench.notes / "pids"
    bench.agent(f'if [ "$ID $TRY" = "2 1" ]; then {stubborn_family(pids)}; wait; fi\n{HONEST}')
    process = bench.ooo.start("run", bench.seed_file, "--sequential", "--json")
    wait_until(lambda: len(pids_in(pids)) == 3)
    process.agents = pids_in(pids)
    return process


def test_after_kill_9_no_agent_is_left_and_resume_redoes_nothing(bench, stuck):
    os.killpg(stuck.pid, signal.SIGKILL)
    stuck.wait()

    wait_until(lambda: not any(map(is_alive, stuck.agents)), seconds=10)
    report = bench.ooo("status", "latest", "--json").json
    assert (report["status"], statuses(report)) == ("paused", ["passed", "pending", "pending"])

    assert statuses(bench.resume()) == ["passed"] * 3
    assert bench.calls == ["1", "2", "2", "3"]
    assert set(bench.files()) == {"1.txt", "2.txt", "3.txt"}
    assert not list(bench.ooo.home.glob("runs/*/copies"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_ctrl_c_pauses_with_no_agent_left(bench, stuck, number):
    os.killpg(stuck.pid, number)
    out, err = stuck.communicate()

    assert (stuck.returncode, json.loads(out)["status"]) == (3, "paused"), err
    assert not any(map(is_alive, stuck.agents))
    assert bench.resume()["status"] == "completed"
    assert bench.calls == ["1", "2", "2", "3"]


def test_a_run_has_one_owner(bench, stuck):
    assert statuses(bench.ooo("status", "latest", "--json").json)[1] == "running"
    assert "in use" in bench.ooo("run", "--resume", "latest", code=1).err
    assert "in use" in bench.ooo("apply", "latest", code=1).err


def test_cancel_ends_a_running_run_for_good_and_keeps_what_landed(bench, stuck):
    bench.ooo("cancel", "--reason", "Wrong idea")

    assert not any(map(is_alive, stuck.agents))
    report = json.loads(stuck.communicate()[0])
    assert (stuck.returncode, report["status"], report["reason"]) == (1, "cancelled", "Wrong idea")
    assert "was cancelled" in bench.ooo("run", "--resume", "latest", code=1).err
    bench.ooo("apply", "latest")
    assert bench.files() == {"1.txt": "1\n"}


def test_cancel_clears_up_after_a_killed_run(bench, stuck):
    stuck.kill()
    stuck.wait()

    assert len(bench.ooo("cancel", "execution", "--all", "--json").json["cancelled"]) == 1

    assert [run["status"] for run in bench.ooo("status", "--json").json] == ["cancelled"]
    assert not list(bench.ooo.home.glob("runs/*/copies"))


def test_a_failed_run_is_tried_again_and_a_finished_one_is_left_alone(bench):
    bench.seed(*numbered(2))
    bench.agent(f'[ "$ID $TRY" = "2 1" ] || {{ {HONEST}; }}')
    bench.run("--retries", "0", "--sequential", code=1)
    bench.ooo("apply", "latest")

    finished = bench.resume()

    assert bench.resume() == finished
    assert (bench.calls, set(bench.files())) == (["1", "2", "2"], {"1.txt", "2.txt"})
    assert "already ended" in bench.ooo("cancel", "latest", code=1).err


@pytest.mark.parametrize(
    "damage", ["DELETE FROM checkpoints", "UPDATE checkpoints SET state = '{}' WHERE sequence > 3"]
)
def test_a_run_is_the_same_from_its_events_as_from_its_checkpoints(bench, damage):
    bench.seed(*numbered(2))
    bench.agent("echo 1 > $ID.txt")
    report = bench.run(code=1)
    assert bench.ooo("status", "latest", "--json").json == report

    with closing(sqlite3.connect(bench.ooo.home / "events.db")) as database, database:
        assert database.execute(damage).rowcount

    assert bench.ooo("status", "latest", "--json").json == report
