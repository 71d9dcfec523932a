import json
import os
import signal

import psutil
import pytest

from support.command import wait_until
from support.processes import is_alive, pids_in, stubborn_family
from support.runs import HONEST, numbered, statuses


def job_status(ooo, job="latest"):
    return ooo("job", "status", job, "--json").json


def owner_of(pid):
    """The job's process, found from one of its agents."""
    parents = psutil.Process(pid).parents()
    return next(each for each in parents if "ouroboros.firewall.job_main" in each.cmdline())


@pytest.fixture
def stuck(bench):
    """The agents of a job whose first criterion has passed, and whose second hangs."""
    bench.seed(*numbered(2))
    pids = bench.notes / "pids"
    bench.agent(f'if [ "$ID $TRY" = "2 1" ]; then {stubborn_family(pids)}; wait; fi\n{HONEST}')
    bench.run("--sequential", "--no-wait")
    wait_until(lambda: len(pids_in(pids)) == 3, seconds=90)
    yield pids_in(pids)
    bench.ooo("job", "cancel", "latest", code=None)


def test_a_job_outlives_its_terminal_and_can_be_followed(bench):
    ooo = bench.ooo
    bench.seed(*numbered(2))
    bench.agent(f'while [ ! -e "$NOTES/go" ]; do echo chatter; sleep 0.1; done\n{HONEST}')
    terminal = ooo.on_terminal("run", bench.seed_file, "--no-wait")
    terminal.expect(r"job_[0-9a-f]{12}")
    job_id = terminal.after
    terminal.close(force=True)

    wait_until(lambda: [e["state"] for e in job_status(ooo)["progress"]] == ["working"] * 2, 90)
    job = job_status(ooo, job_id)
    assert (job["status"], job["is_terminal"]) == ("running", False)
    assert "no result yet" in ooo("job", "result", job_id, code=1).err
    assert "in use" in ooo("run", "--resume", job["session_id"], code=1).err
    brief = ("job", "wait", job_id, "--json", "--cursor", job["cursor"], "--timeout-seconds", 1)
    assert ooo(*brief, code=3).json["changed"] is False

    watcher = ooo.start("status", "--watch", "--json")
    assert "1 working" in watcher.stderr.readline()
    (bench.notes / "go").touch()
    ended = ooo("job", "wait", job_id, "--json").json
    assert (ended["status"], statuses(ended["result"])) == ("completed", ["passed"] * 2)
    assert ooo("job", "result", job_id, "--json").json == ended["result"]
    assert set(bench.files()) == {"1.txt", "2.txt"}
    assert json.loads(watcher.stdout.read())["status"] == "completed"
    assert "2 passed" in watcher.stderr.read()
    assert "already ended" in ooo("job", "cancel", job_id, code=1).err
    assert job_id in ooo("job", "status").out
    assert ooo("events", job_id, "--json").json[-1]["event_type"] == "job.completed"
    # Once to detach it, and once more inside the job.
    audit = ooo("audit", "--plugin", "run", "--json").json
    invoked = [each["command"]["argv"] for each in audit if each["event_type"] == "plugin.invoked"]
    assert invoked[:2] == [[str(bench.seed_file), "--no-wait"], [str(bench.seed_file)]]


@pytest.mark.parametrize(
    ("flags", "code", "status"),
    [(["--retries", 0], 1, "failed"), (["--max-calls", 0], 3, "interrupted")],
)
def test_wait_exits_as_the_job_did(bench, flags, code, status):
    bench.seed(*numbered(1))
    bench.agent("true")
    job_id = bench.ooo("run", bench.seed_file, "--no-wait", *flags).out.strip()
    assert bench.ooo("job", "wait", job_id, "--json", code=code).json["status"] == status
    assert "ooo run --resume" in bench.ooo("job", "result", job_id, code=code).out


def test_a_bad_argument_is_the_jobs_error(bench):
    # Reported at once, unless the machine is so busy that the job had not got that far.
    started = bench.ooo("run", "missing.yaml", "--no-wait", code=None)
    assert started.code == 0 or (started.code, "missing.yaml" in started.err) == (2, True)
    assert "missing.yaml" in bench.ooo("job", "wait", "latest", code=2).out
    assert "missing.yaml" in bench.ooo("job", "result", "latest", code=2).err


@pytest.mark.parametrize("how", [("job", "cancel", "latest"), ("cancel", "latest")])
def test_cancel_ends_the_job_its_run_and_every_process(bench, stuck, how):
    bench.ooo(*how)
    assert bench.ooo("job", "wait", "latest", "--json", code=1).json["status"] == "cancelled"
    assert not any(map(is_alive, stuck))
    assert bench.ooo("status", "latest", "--json").json["status"] == "cancelled"


def test_a_cancel_that_is_not_yet_heeded_shows_as_requested(bench, stuck):
    owner = owner_of(stuck[0])
    wait_until(lambda: job_status(bench.ooo)["progress"][1]["state"] == "working")
    owner.suspend()
    try:
        bench.ooo.start("job", "cancel", "latest")
        wait_until(lambda: job_status(bench.ooo)["status"] == "cancel_requested")
    finally:
        owner.resume()
    wait_until(lambda: job_status(bench.ooo)["status"] == "cancelled")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_dead_owner_is_noticed_and_its_run_can_be_resumed(bench, stuck, number):
    os.kill(owner_of(stuck[0]).pid, number)
    assert bench.ooo("job", "wait", "latest", "--json", code=3).json["status"] == "interrupted"
    wait_until(lambda: not any(map(is_alive, stuck)))
    assert statuses(bench.resume()) == ["passed"] * 2
    assert bench.calls == ["1", "2", "2"]


def test_a_job_imports_nothing_from_the_project(bench):
    bench.write({"json.py": "raise SystemExit('the project was imported')"})
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    bench.run("--no-wait")
    bench.ooo("job", "wait", "latest")
