"""A run whose attempts and checks are done by workers."""

import json
import signal

import psutil
import pytest

from support.command import wait_until
from support.roles import data_of, install_role
from support.runs import HONEST, evidence, numbered, statuses, written_check
from support.todo_goal import ANSWERS, GOAL, WRITE_TODO

pytestmark = pytest.mark.cluster

KEY = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAx7Zq9\n-----END RSA PRIVATE KEY-----\n"
SLEEPER = 'echo "hello from $WHERE"; echo $$ > "$NOTES/pid"; await go\n' + HONEST


def noting(bench, command):
    """A check that also notes on which machine it ran."""
    return {
        "description": "It works",
        "verify_command": f"echo $WHERE >> {bench.notes}/checked; {command}",
    }


def places(bench):
    return set((bench.notes / "checked").read_text().split())


def agents_pid(bench):
    path = bench.notes / "pid"
    return int(wait_until(lambda: path.exists() and path.read_text().strip(), 90))


def test_workers_do_the_attempts_and_checks_and_nothing_stays_on_the_remote(remote, shared):
    remote.commit({"README": "old\n"})
    remote.git("tag", "v1.2")
    remote.write({"README": "not committed\n"})
    check = f"cd '{remote.project}' && grep -q not README && test -s 3.txt"
    remote.seed(*numbered(2), noting(remote, check))
    remote.agent(
        f'env > "$NOTES/env"; git describe --tags > "$NOTES/tag"\n'
        f'ls "{remote.ooo.home}" > "$NOTES/seen"; {HONEST}'
    )

    report = remote.run()

    assert statuses(report) == ["passed"] * 3
    assert remote.files() == {"README": "not committed\n"} | {f"{n}.txt": f"{n}\n" for n in "123"}
    assert {each["worker"] for each in report["criteria"]} | places(remote) <= {"ada", "bob"}
    assert report["usage"]["calls"] == 3 and report["environment"]["sandbox"]
    assert (remote.notes / "tag").read_text() == "v1.2\n"
    assert "sesame" not in (remote.notes / "env").read_text()
    assert (remote.notes / "seen").read_text() == ""
    assert report["session_id"].encode() not in shared.git("for-each-ref")
    assert "+++ b/1.txt" in (diff := remote.ooo("diff")).out and "Worked on by" in diff.err


def test_a_retry_builds_on_the_last_work_and_the_budget_holds(remote):
    remote.seed({"description": "Two lines", "verify_command": "test $(wc -l < f) = 2"})
    remote.agent("echo line >> f")

    paused = remote.run("--max-calls", 1, code=3)
    assert "budget of 1 calls" in paused["reason"] and remote.calls == ["1"]

    assert statuses(remote.resume("--max-calls", 2)) == ["passed"]
    assert remote.files() == {"f": "line\nline\n"}


def test_secrets_do_not_travel_and_still_count(remote, shared):
    remote.commit({"old.pem": KEY.replace("x7Zq9", "h1St0")})
    remote.git("rm", "-q", "old.pem")
    remote.commit({"fixture.txt": KEY, ".env": "TOKEN=tracked9Qx7Lm2Zp\n", "a.py": ""})
    remote.write({"creds.json": '{"password": "untracked8Kd3Vb"}'})
    before = remote.files()
    remote.seed(
        noting(remote, "test -s .env -a -s fixture.txt -a -s creds.json -a -s 1.txt"),
        goal="Log in with tracked9Qx7Lm2Zp",
    )
    remote.agent(f'ls -A > "$NOTES/seen"; echo X=1 > .env; echo made > auth.json; {HONEST}')

    done = remote.ooo("run", remote.seed_file, "--json")

    assert statuses(done.json) == ["passed"] and places(remote) == {"home"}
    assert ".env, creds.json, fixture.txt" in done.err
    assert (remote.notes / "seen").read_text().split() == [".git", "a.py"]
    assert remote.files() == before | {"1.txt": "1\n", "auth.json": "made\n"}
    travelled = shared.git("cat-file", "--batch-all-objects", "--batch").decode(errors="replace")
    stored = "".join(shared.server.stored(shared.queue))
    assert "Log in with" in travelled and "Log in with" in stored
    for secret in ("h1St0", "x7Zq9", "tracked9Qx7Lm2Zp", "untracked8Kd3Vb"):
        assert secret not in travelled + stored


def test_a_check_with_a_secret_or_of_history_runs_here(remote, shared):
    token = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
    remote.commit({"README": "A project"})
    commands = (f"TOKEN={token} test -s 1.txt", "git log | grep -q Start && test -s 2.txt")
    remote.seed(*(noting(remote, command) for command in commands))
    remote.agent(HONEST)

    assert statuses(remote.run()) == ["passed"] * 2 and places(remote) == {"home"}
    assert token not in "".join(shared.server.stored(shared.queue))


@pytest.mark.parametrize("need", ["-s generated.txt", "-d empty", "-n $ONLY_HERE"])
def test_good_work_does_not_fail_for_what_workers_lack(remote, need):
    remote.commit({".gitignore": "generated.txt\n"})
    remote.write({"generated.txt": "needed"} if "generated" in need else {})
    (remote.project / "empty").mkdir()
    remote.ooo.env["ONLY_HERE"] = "1"
    flag, subject = need.split()
    remote.seed(noting(remote, f'test {flag} "{subject}" -a -s 1.txt'))
    remote.agent(HONEST)

    assert statuses(remote.run()) == ["passed"] and remote.calls == ["1"]
    assert places(remote) > {"home"}


@pytest.mark.parametrize(
    "guard",
    [
        "python3 -m unittest",
        "test ! -e data.txt || test ! -e broken",
        'test -n \\"$ONLY_HERE\\" -a ! -e broken',
    ],
    ids=["a test that skips itself", "a script that does", "a guard that fails there anyway"],
)
def test_bad_work_does_not_pass_for_what_workers_lack(remote, guard):
    tests = """import os, unittest
class Test(unittest.TestCase):
    def test_plain(self): pass
    @unittest.skipUnless(os.path.exists("data.txt"), "no data")
    def test_with_data(self): assert not os.path.exists("broken")
"""
    mechanical = f'test = "{guard}"'
    remote.commit(
        {".gitignore": "data.txt\n", "test_a.py": tests, ".ouroboros/mechanical.toml": mechanical}
    )
    remote.write({"data.txt": "needed"})
    remote.ooo.env["ONLY_HERE"] = "1"
    remote.seed(*numbered(1))
    remote.agent(f"{HONEST}; touch broken")

    (found,) = remote.run("--retries", 0, code=1)["mechanical"]

    assert found["status"] == "failed" and "broken" not in remote.files()


def test_a_python_that_workers_borrow_is_not_taken_for_the_users(remote):
    remote.commit({"app.py": ""})
    remote.seed(*numbered(1))
    remote.agent(HONEST)

    [borrowed] = remote.run()["environment"]["borrowed"]

    assert borrowed.endswith(", on workers")


def test_workers_need_no_setup_to_work_here(remote):
    remote.seed(*numbered(1))
    remote.agent(f'if [ "$TRY" != 1 ]; then {HONEST}; fi')

    assert statuses(remote.run("--setup", "test $WHERE != home")) == ["passed"]


def test_a_written_check_is_tried_on_a_worker_and_a_judge_reads_the_work(remote, model):
    command = noting(remote, "test -s 1.txt")["verify_command"]
    model.answers["CheckDrafts"] = {"checks": [written_check("1", command, interface=command)]}
    remote.write({"README": "A project"})
    remote.seed("There is a file 1.txt")
    remote.agent(f'if [ "$TRY" != 1 ]; then {HONEST}; fi')

    report = remote.run()

    assert statuses(report) == ["passed"] and "approved it" in evidence(report)
    assert "discover" in report["criteria"][0]["phases"]
    # Only the failure is confirmed here.
    ran_on = (remote.notes / "checked").read_text().split()
    assert {ran_on[0], ran_on[-1]} <= {"ada", "bob"}


def test_a_worker_installs_once_for_each_set_of_dependency_files(remote):
    def installs():
        return (remote.notes / "installs").read_text().split()

    setup = f"echo $WHERE $(cat requirements.txt) | tr ' ' - >> {remote.notes}/installs"
    remote.commit({"requirements.txt": "one\n"})
    remote.agent(HONEST)
    for count in (1, 2):
        remote.seed(*numbered(count))
        remote.run("--setup", setup)
    remote.write({"requirements.txt": "two\n"})
    remote.seed(*numbered(3))
    remote.run("--setup", setup)

    assert len(installs()) == len(set(installs()))
    assert {each.split("-")[1] for each in installs()} == {"one", "two"}
    assert not any(each.startswith("home") for each in installs())


def test_status_logs_and_steer_name_the_worker_while_its_agent_works(remote):
    remote.seed(*numbered(1))
    remote.agent(SLEEPER)
    run = remote.ooo.start("run", remote.seed_file, "--json")
    agents_pid(remote)

    logs = wait_until(lambda: "hello from" in (said := remote.ooo("logs").out) and said)
    worker = remote.ooo("status", "latest", "--json").json["criteria"][0]["worker"]
    assert f"On worker {worker}." in logs and f"hello from {worker}" in logs
    assert "It was told:" in logs
    assert f"(worker {worker})" in remote.ooo("status", "latest").out
    assert f"now on {worker}" in remote.ooo("steer", "Mind the gap").out
    (remote.notes / "go").touch()

    assert statuses(json.loads(run.communicate(timeout=90)[0])) == ["passed"]
    assert "Mind the gap" in remote.prompt("1", 2)


@pytest.mark.parametrize("how", ["ctrl-c", "cancel", "cancel after a kill"])
def test_an_interruption_reaches_the_agent(remote, shared, how):
    remote.seed(*numbered(1))
    remote.agent(SLEEPER)
    run = remote.ooo.start("run", remote.seed_file)
    agent = agents_pid(remote)

    if how == "cancel after a kill":
        wait_until(lambda: "hello from" in remote.ooo("logs").out)
        run.kill()
    if how == "ctrl-c":
        run.send_signal(signal.SIGINT)
    else:
        remote.ooo("cancel")
    run.communicate(timeout=60)

    report = remote.ooo("status", "latest", "--json").json
    assert not psutil.pid_exists(agent)
    assert report["status"] == ("paused" if how == "ctrl-c" else "cancelled")
    assert report["usage"]["calls"] == 1
    assert report["session_id"].encode() not in shared.git("for-each-ref")
    if how == "ctrl-c":
        (remote.notes / "go").touch()
        assert statuses(remote.resume("--retries", 0)) == ["passed"]


def test_a_resume_takes_up_what_a_killed_run_left_with_the_workers(remote):
    remote.seed(*numbered(2))
    remote.agent(f'await "go $ID"; {HONEST}; touch "$NOTES/done $ID"')
    run = remote.ooo.start("run", remote.seed_file)
    wait_until(lambda: len(remote.calls) == 2, 90)
    run.kill()
    run.wait()

    # One ends while there is no run, and the other after the resume.
    (remote.notes / "go 1").touch()
    wait_until((remote.notes / "done 1").exists)
    resumed = remote.ooo.start("run", "--resume", "--json")
    wait_until(lambda: "attempt.finished" in remote.ooo("events").out, 90)
    (remote.notes / "go 2").touch()

    report = json.loads(resumed.communicate(timeout=90)[0])
    assert statuses(report) == ["passed"] * 2
    assert sorted(remote.calls) == ["1", "2"] and report["usage"]["calls"] == 2


def test_a_worker_keeps_its_agent_confined_whatever_the_run_asks(remote):
    remote.seed(*numbered(1))
    remote.agent(HONEST)

    report = remote.run("--permission-mode", "unrestricted", code=3)

    assert "not confined" in report["reason"] and remote.calls == []


@pytest.mark.parametrize("program", ["ralph", "auto"])
def test_other_programs_send_their_runs_to_the_workers(remote, model_server, program):
    model_server.answers |= ANSWERS
    env = remote.ooo.env
    env |= model_server.openai_env if program == "auto" else {}
    flags = ("--temporal", env.pop("OUROBOROS_TEMPORAL"), "--work-remote")
    remote.seed(*numbered(1))
    remote.agent(f'echo $WHERE > "$NOTES/where"; {HONEST}; {WRITE_TODO}')
    given = remote.seed_file if program == "ralph" else GOAL

    remote.ooo(program, given, *flags, env.pop("OUROBOROS_WORK_REMOTE"))

    assert "todo.py" in remote.files() and (remote.notes / "where").read_text() != "home\n"


def test_doctor_lists_the_workers(remote):
    checks = remote.ooo("doctor", "--json").json["checks"]

    found = {each["name"]: each["detail"] for each in checks if each["area"] == "temporal"}
    assert found.keys() == {"server", "workers", "work remote"}
    assert "ada (3 slots" in found["workers"] and "bob (3 slots" in found["workers"]


def test_the_users_plugins_check_work_that_workers_did(remote):
    remote.ooo("plugin", "install", "secret-scan", "--yes")
    remote.seed(*numbered(1))
    remote.agent(f"{HONEST}; echo ghp_$(printf x7Qm2Lp9Zr4T%.0s 1 2 3) > app.py")

    (guard,) = remote.run("--retries", 0, code=1)["mechanical"]

    assert (guard["status"], guard["output"][:9]) == ("failed", "app.py:1:")


def test_a_runtime_that_only_the_worker_has_is_paid_once_for_a_study(bench, own, model):
    works = """
        home = pathlib.Path.home()
        with (home / "calls").open("a") as calls:
            print("study" if request["read_only"] else "attempt", file=calls)
        while request["read_only"] and not (home / "go").exists():
            time.sleep(0.05)
        if (home / "go").exists() and not request["read_only"]:
            pathlib.Path("1.txt").write_text("1")
        reply = {"text": "Seen.", "usage": {"input_tokens": 7, "cost_usd": 0.5}}
    """
    own.add("ada").join(bench)
    worker = own.workers["ada"]
    worker.kill()
    install_role(worker.ooo, "runtime", works, name="my-agent")
    worker.start(OUROBOROS_RUNTIME="my-agent").wait_until_ready()
    bench.ooo.env["OUROBOROS_RUNTIME"] = "my-agent"
    bench.seed(*numbered(1))
    calls = data_of(worker.ooo, "my-agent") / "calls"

    run = bench.ooo.start("run", bench.seed_file)
    wait_until(lambda: calls.exists() and "study" in calls.read_text(), 90)
    run.kill()
    run.wait()
    calls.with_name("go").touch()

    assert "budget of $0.9" in bench.resume("--max-cost", 0.9, code=3)["reason"]
    report = bench.resume("--max-cost", 2)
    assert statuses(report) == ["passed"] and report["usage"]["known_cost_usd"] == 1.5
    assert calls.read_text().split() == ["attempt", "study", "attempt"]


def test_many_slots_do_not_carry_a_run_far_past_its_budget(bench, own):
    works = """
        reply = {"text": "Done.", "usage": {"input_tokens": 7, "cost_usd": 0.5}}
    """
    own.add("ada", slots=8).join(bench)
    worker = own.workers["ada"]
    worker.kill()
    install_role(worker.ooo, "runtime", works, name="my-agent")
    worker.start(OUROBOROS_RUNTIME="my-agent").wait_until_ready()
    bench.ooo.env["OUROBOROS_RUNTIME"] = "my-agent"
    bench.seed(*numbered(8))

    report = bench.run("--max-cost", 0.5, code=3)

    assert "budget of $0.5" in report["reason"] and report["usage"]["known_cost_usd"] == 1.5
