"""`kill -9` of a worker or of the server in mid-run, and what is said of a part that is missing."""

import json
import signal
import time

import psutil
import pytest

from support.cluster import Cluster, TemporalServer, free_port
from support.command import wait_until
from support.runs import HONEST, numbered, statuses

pytestmark = pytest.mark.cluster

AGENT = f'echo $WHERE $$ > "$NOTES/agent $TRY"; await "go $TRY"; {HONEST}'


def agent_of(bench, attempt):
    path = bench.notes / f"agent {attempt}"
    worker, pid = wait_until(lambda: path.exists() and path.read_text().split(), 90)
    return worker, int(pid)


def report_of(run):
    out, err = run.communicate(timeout=120)
    assert out, err
    return json.loads(out)


def test_a_lost_workers_attempt_is_done_again_and_uses_up_no_retry(bench, own):
    own.add("ada", "bob", "cyd", slots=1).join(bench)
    bench.seed(*numbered(1))
    bench.agent(AGENT)
    flags = ("--json", "--retries", 0)
    run = bench.ooo.start("run", bench.seed_file, *flags, env={"OUROBOROS_WORKER_TIMEOUT": "5"})

    for attempt, how in ((1, signal.SIGKILL), (2, signal.SIGTERM)):
        worker, agent = agent_of(bench, attempt)
        own.workers[worker].process.send_signal(how)
        wait_until(lambda agent=agent: not psutil.pid_exists(agent))
    (bench.notes / "go 3").touch()

    report = report_of(run)
    assert statuses(report) == ["passed"] and report["usage"]["calls"] == 3
    assert report["criteria"][0]["worker"] == agent_of(bench, 3)[0]
    assert bench.ooo("logs").out.count("Its worker was lost. This used up no retry.") == 2
    stopped = own.workers[worker]
    assert stopped.process.wait(30) == 0
    assert not any(each.is_dir() for each in (stopped.ooo.home / "workers").iterdir())


@pytest.fixture
def with_own_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    cluster = Cluster(folder, TemporalServer(folder, keeps_state=True).start())
    yield cluster
    cluster.close()
    cluster.server.kill()


def test_no_attempt_is_paid_for_twice_when_the_server_is_killed(bench, with_own_server):
    cluster, server = with_own_server, with_own_server.server
    cluster.add("ada").join(bench)
    first, second, third = numbered(3)
    bench.seed(first, second | {"depends_on": ["1"]}, third | {"depends_on": ["2"]})
    bench.agent(f'await "go $ID"; {HONEST}')

    # It is back in time, and the agent never notices.
    patient = {"OUROBOROS_WORKER_TIMEOUT": "60", "OUROBOROS_OUTAGE_PATIENCE": "10"}
    run = bench.ooo.start("run", bench.seed_file, "--json", env=patient)
    wait_until(lambda: bench.calls == ["1"], 90)
    server.kill()
    server.start()
    (bench.notes / "go 1").touch()

    # It stays away while the next agent finishes, and comes back knowing nothing.
    wait_until(lambda: bench.calls == ["1", "2"], 90)
    server.kill()
    (bench.notes / "go 2").touch()
    paused = report_of(run)
    assert "has not answered" in paused["reason"] and "still have 1 attempt" in paused["reason"]
    for file in cluster.folder.glob("temporal.db*"):
        file.unlink()
    server.start()

    wait_until(lambda: bench.ooo("doctor", code=None).code == 0, 90)
    hasty = {"OUROBOROS_WORKER_TIMEOUT": "5"}
    run = bench.ooo.start("run", "--resume", "--json", env=hasty)

    # It is back only after the last agent has finished, and has given its worker up.
    wait_until(lambda: bench.calls == ["1", "2", "3"], 90)
    server.kill()
    overdue = time.monotonic() + 6
    wait_until(lambda: time.monotonic() > overdue)
    (bench.notes / "go 3").touch()
    wait_until(lambda: b"attempt-3" in cluster.git("for-each-ref"))
    server.start()

    report = report_of(run)
    assert statuses(report) == ["passed"] * 3
    assert bench.calls == ["1", "2", "3"] and report["usage"]["calls"] == 3
    assert cluster.git("for-each-ref") == b""


def test_unlike_workers_neither_pass_an_idle_agent_nor_excuse_a_guard(bench, own):
    own.add("ada").join(bench)
    bench.write({".ouroboros/mechanical.toml": 'test = "test $WHERE = ada"'})
    bench.seed({"description": "It works", "verify_command": "test $WHERE = bob"})
    bench.agent(AGENT)
    run = bench.ooo.start("run", bench.seed_file, "--json")
    agent_of(bench, 1)

    own.add("bob")
    own.workers["ada"].process.terminate()
    (bench.notes / "go 2").touch()

    report = report_of(run)
    assert statuses(report) == ["unverified"]
    assert "holds on worker ada, but not on bob" in report["reason"]


def test_a_run_pauses_when_its_last_worker_is_gone(bench, own):
    own.add("ada").join(bench)
    bench.seed(*numbered(1))
    bench.agent(AGENT)
    run = bench.ooo.start("run", bench.seed_file, "--json", env={"OUROBOROS_OUTAGE_PATIENCE": "1"})
    agent_of(bench, 1)

    own.workers["ada"].process.terminate()

    report = report_of(run)
    assert report["status"] == "paused" and "No worker answers" in report["reason"]
    assert report["usage"]["calls"] == 1
    (bench.notes / "go 2").touch()
    assert statuses(bench.resume("--temporal", "none")) == ["passed"]


def test_what_is_missing_is_named_before_anything_is_recorded(bench, own, tmp_path):
    def said(*flags, code=1, **env):
        return bench.ooo("run", bench.seed_file, *flags, code=code, env=env).err

    own.join(bench)
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    assert "cannot be reached" in said("--temporal", f"127.0.0.1:{free_port()}")
    assert "--work-remote" in said(code=2, OUROBOROS_WORK_REMOTE="")
    assert "lies in the project" in said("--work-remote", bench.project / "x.git", code=2)
    assert "--in-place" in said("--in-place", "--temporal", own.server.address, code=2)
    assert "temporal.namespace" in said(OUROBOROS_TEMPORAL_NAMESPACE="nowhere")
    assert "over TLS" in said(OUROBOROS_TEMPORAL_API_KEY="sesame-4711-key")
    assert "Start one: ooo worker" in said()

    (tmp_path / "sitecustomize.py").write_text("import ouroboros; ouroboros.__version__ = '9.9'")
    own.add("ada", PYTHONPATH=str(tmp_path))
    assert "ada has 9.9" in said()
    assert "ada has 9.9" in bench.ooo("doctor", code=1).out
    assert bench.ooo("status", "--json").json == []


def test_a_worker_lets_go_of_what_it_no_longer_uses(bench, own, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'worker' in sys.orig_argv:\n"
        "    from ouroboros.programs.run.worker import sites\n"
        "    sites.TIDY_SECONDS, sites.SITE_SECONDS, sites.ENVIRONMENT_SECONDS = 0.05, 0, 0\n"
    )
    own.add("ada", PYTHONPATH=str(tmp_path)).join(bench)
    bench.write({"README": "A project"})
    bench.seed(*numbered(2))
    bench.agent(HONEST)

    assert statuses(bench.run()) == ["passed"] * 2

    home = own.workers["ada"].ooo.home
    wait_until(lambda: not [*home.glob("workers/1/*/*"), *home.glob("caches/*")])
