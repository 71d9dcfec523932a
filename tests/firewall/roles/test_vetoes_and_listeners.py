import json

import pytest

from support.command import wait_until
from support.plugins import events, kinds
from support.roles import data_of, install_role
from support.runs import HONEST, numbered

RECORDS = """
    with (pathlib.Path.home() / "heard").open("a") as log:
        print(json.dumps(request), file=log)
"""
ALL_EVENTS = [
    *("run.started", "run.resumed", "run.paused", "run.completed", "run.failed", "run.applied"),
    *("attempt.started", "attempt.failed", "attempt.landed"),
]


@pytest.fixture
def honest(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    return bench


def heard(ooo, count):
    def notices():
        log = data_of(ooo) / "heard"
        lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return len(lines) >= count and [json.loads(line) for line in lines]

    return wait_until(notices)


def test_a_veto_sees_what_would_be_applied_and_holds_it_back(honest):
    objects = """
        said = [request["run"]["status"], *(each["path"] for each in request["changes"])]
        reply = {"allow": False, "reason": f"{said} {open('1.txt').read()} \\x1b[2J"}
    """
    install_role(honest.ooo, "veto", objects)
    honest.commit({"a.txt": ""})

    done = honest.ooo("run", honest.seed_file, code=1)

    assert "`probe` vetoed the work" in done.err and "['completed', '1.txt'] 1" in done.err
    assert "\x1b" not in done.err
    honest.ooo("apply", code=1)
    honest.ooo("commit", "--yes", code=1)
    assert set(honest.files()) == {"a.txt"}
    honest.ooo("apply", "--force")
    assert set(honest.files()) == {"a.txt", "1.txt"}


@pytest.mark.parametrize(
    ("code", "is_applied"),
    [
        ("reply = {'allow': True}", True),
        ("reply = {'allow': 'no'}", False),
        ("reply = {}", False),
        ("print('{\"allow\": true}'); sys.exit(3)", False),
        ("time.sleep(60)", False),
    ],
)
def test_only_a_plain_yes_lets_the_work_through(honest, code, is_applied):
    install_role(honest.ooo, "veto", code, **({"timeout": 1} if "sleep" in code else {}))

    report = honest.run(code=0 if is_applied else 1)

    assert (report["status"], report["applied"]) == ("completed", is_applied)
    assert bool(honest.files()) == is_applied


@pytest.mark.parametrize(
    ("role", "goes_on"), [("veto", False), ("check", False), ("listener", True)]
)
def test_a_damaged_lock_holds_work_back_only_if_it_may_hide_a_guard(honest, role, goes_on):
    install_role(honest.ooo, role, "", **({"events": ["run.completed"]} if goes_on else {}))
    (honest.ooo.home / "plugins.lock").write_text("[[plugin")

    done = honest.ooo("run", honest.seed_file, code=0 if goes_on else 1)

    assert "plugins.lock is damaged" in done.err
    assert (bool(honest.files()), bool(honest.calls)) == (goes_on, goes_on)


def test_work_in_place_would_get_past_a_veto(honest):
    install_role(honest.ooo, "veto", "reply = {'allow': True}")

    assert "`probe` must see" in honest.ooo("run", honest.seed_file, "--in-place", code=2).err
    assert honest.calls == []


def test_a_role_is_listed_as_a_grant_and_not_as_a_command(ooo):
    assert "Commands: ooo notify to, test, off\n" in ooo("plugin", "install", "notify", "--yes").err
    assert "role:listener" in ooo("plugin", "list").out


def test_a_listener_hears_each_event_once_and_in_order(honest):
    install_role(honest.ooo, "listener", RECORDS, events=ALL_EVENTS)
    honest.agent(f'[ "$TRY" = 1 ] || {{ {HONEST}; }}')

    honest.run("--plan-only", "--no-apply", code=3)
    heard(honest.ooo, 2)
    honest.resume()
    heard(honest.ooo, 8)
    honest.ooo("apply")

    notices = heard(honest.ooo, 9)
    assert [each["event"] for each in notices] == [
        *("run.started", "run.paused", "run.resumed", "attempt.started", "attempt.failed"),
        *("attempt.started", "attempt.landed", "run.completed", "run.applied"),
    ]
    assert notices[4]["criteria"] == ["1"]
    criterion = {"id": "1", "description": "File 1 holds 1", "status": "passed"}
    assert notices[-1]["run"]["criteria"] == [criterion]


def test_a_listener_neither_delays_nor_fails_a_run(honest):
    waits = """
        while not (pathlib.Path.home() / "go").exists():
            time.sleep(0.05)
        sys.exit(7)
    """
    install_role(honest.ooo, "listener", waits, events=["run.started"], timeout=60)

    assert honest.run()["applied"]

    wait_until(lambda: "invoked" in kinds(events(honest.ooo, "--plugin", "probe")))
    assert "failed" not in kinds(events(honest.ooo, "--plugin", "probe"))
    (data_of(honest.ooo) / "go").touch()
    wait_until(lambda: "failed" in kinds(events(honest.ooo, "--plugin", "probe")))


def test_a_listener_hears_that_the_runs_process_was_killed(honest):
    install_role(honest.ooo, "listener", RECORDS, events=["run.paused"])
    honest.agent("await never")
    run = honest.ooo.start("run", honest.seed_file)
    wait_until(lambda: honest.calls)

    run.kill()

    (notice,) = heard(honest.ooo, 1)
    assert notice["run"]["reason"] == "Its process ended before the run did."


def test_a_listener_hears_that_a_paused_run_was_cancelled(honest):
    install_role(honest.ooo, "listener", RECORDS, events=["run.cancelled"])
    honest.run("--plan-only", code=3)

    honest.ooo("cancel", "latest")

    assert [each["run"]["status"] for each in heard(honest.ooo, 1)] == ["cancelled"]


def test_a_rewind_brings_in_no_work_that_a_veto_objects_to(honest):
    install_role(honest.ooo, "veto", "reply = {'allow': not os.path.exists('bad')}")
    honest.ooo.env["OUROBOROS_RETRIES"] = "0"
    honest.seed(*numbered(2))
    honest.agent(f'[ "$ID" != 1 ] || {{ {HONEST}; touch bad; }}')
    honest.ooo("evolve", honest.seed_file, "--lineage-id", "line", code=None)
    honest.seed(*numbered(3))
    honest.agent(f"{HONEST}; rm -f bad")
    honest.ooo("evolve", "--seed", honest.seed_file, "--lineage-id", "line")

    assert "`probe` vetoed" in honest.ooo("lineage", "rewind", "line", 1, code=1).err
    assert set(honest.files()) == {"1.txt", "2.txt", "3.txt"}
    honest.ooo("lineage", "rewind", "line", 1, "--no-apply")
