"""`ooo evolve`, `ooo lineage` and `ooo ralph`."""

import json
import os
import signal

import pytest

from support.advice import EVOLVING, LESSON, POOR
from support.command import wait_until
from support.plugins import entrypoint, events, install, permission
from support.runs import HONEST, numbered
from support.todo_goal import criterion, revision, term

# Criterion N is met from its Nth attempt on, so that each generation gains one.
SLOW_LEARNER = f'[ "$TRY" -lt "$ID" ] || {{ {HONEST}; }}'
NEVER_TWO = f'[ "$ID" != 1 ] || {{ {HONEST}; }}'


@pytest.fixture(autouse=True)
def evolving(bench, model):
    model.answers |= EVOLVING
    bench.ooo.env["OUROBOROS_RETRIES"] = "0"
    bench.seed(*numbered(2))
    bench.agent(SLOW_LEARNER)


def call(bench, *words, code=0):
    return bench.ooo(*words, "--json", code=code).json


def test_a_later_generation_learns_and_builds_on_what_passed(bench, model):
    first = call(bench, "evolve", bench.seed_file, code=1)
    assert (first["action"], first["frozen_ac_indices"], bench.files()) == ("continue", [0], {})

    bench.write({"mine.txt": "written meanwhile"})
    model.answers["Revision"] = revision(terms=[term("file")])
    second = call(bench, "evolve", first["lineage_id"])

    assert (second["generation"], second["action"], second["similarity"]) == (2, "converged", 0)
    assert sorted(bench.calls) == ["1", "2", "2"]
    assert "grep -qx 2 2.txt` failed" in model.prompts("Wonder")[0]
    assert LESSON in bench.prompt(2, 2)
    assert set(bench.files()) == {"1.txt", "2.txt", "mine.txt"}
    assert "Term file added" in bench.ooo("lineage", "status", "latest").out
    assert call(bench, "evolve", "latest")["generation"] == 2


def test_what_passed_is_checked_again(bench):
    bench.agent(f'[ "$ID $TRY" != "2 2" ] || rm 1.txt; {SLOW_LEARNER}')
    call(bench, "evolve", bench.seed_file, code=1)

    assert call(bench, "evolve", "latest")["converged"]
    assert bench.calls.count("1") == 2 and bench.files()["1.txt"] == "1\n"


def test_a_generation_cannot_weaken_what_the_user_asked_for(bench, model):
    bench.agent(NEVER_TWO)
    model.answers["Revision"] = revision(criteria_removed=["2"])
    call(bench, "evolve", bench.seed_file, code=1)

    second = call(bench, "evolve", "latest", "--yes", code=1)

    assert second["withheld"] and second["statuses"] == {"1": "passed", "2": "failed"}
    assert {each["part"] for each in second["changes"]} == {"guidance"}


def test_the_user_can_consent_on_a_terminal_or_with_a_seed_of_their_own(bench, model):
    bench.agent(NEVER_TWO)
    model.answers["Revision"] = revision(criteria_removed=["2"])
    for name in ("asked", "amended"):
        call(bench, "evolve", bench.seed_file, "--lineage-id", name, code=1)

    terminal = bench.ooo.on_terminal("evolve", "asked")
    terminal.expect("Criterion 2 removed.*Accept that")
    terminal.sendline("y")
    terminal.expect("generation 2: converged")

    bench.seed(*numbered(1))
    assert call(bench, "evolve", "amended", "--seed", bench.seed_file)["converged"]


def test_rewind_returns_seed_and_code_erases_nothing_and_tells_plugins(bench):
    hook = {
        "name": "on_rewind",
        "failure_policy": "fail_open",
        "permissions": ["plugin:rewind:observe"],
    }
    hook["entrypoint"] = entrypoint("python ${OUROBOROS_PLUGIN_HOME}/hook.py")
    script = "import json, os; json.dump(dict(os.environ), open(os.environ['HOME'] + '/seen', 'w'))"
    install(
        bench.ooo,
        hooks=[hook],
        permissions=[permission("plugin:rewind:observe")],
        files={"hook.py": script},
    )
    call(bench, "ralph", bench.seed_file, "--lineage-id", "mine")
    bench.write({"mine.txt": "kept"})

    call(bench, "lineage", "rewind", "mine", 1)

    assert set(bench.files()) == {"1.txt", "mine.txt"}
    status = call(bench, "lineage", "status", "mine")
    assert (status["status"], len(status["generations"])) == ("active", 1)
    assert call(bench, "status", status["set_aside"][0]["session_id"])["status"] == "completed"
    seen = json.loads((bench.ooo.home / "plugin-data/probe/home/seen").read_text())
    payload = json.loads(seen["OUROBOROS_PLUGIN_REWIND_PAYLOAD"])
    assert (payload["from_generation"], payload["to_generation"]) == (2, 1)
    assert "OUROBOROS_PLUGIN_WORKDIR" not in seen
    assert events(bench.ooo, "--plugin", "probe")[-1]["observation"]["aggregate_id"] == "mine"

    assert call(bench, "cleanup")["removed"] == []
    assert call(bench, "evolve", "mine")["converged"]
    assert bench.calls.count("1") == 1 and "2.txt" in bench.files()
    bench.ooo("lineage", "rewind", "mine", 3, code=2)


def ralph(bench, *flags, code):
    return call(bench, "ralph", bench.seed_file, *flags, code=code)


@pytest.mark.parametrize(
    ("agent", "answers", "flags", "reason", "code"),
    [
        (HONEST, {}, ["--no-qa"], "converged", 0),
        (HONEST, {"Quality": POOR}, [], "qa_failed", 1),
        (HONEST, {"Quality": "Looks great!"}, [], "qa_failed", 1),
        (NEVER_TWO, {}, ["--oscillation-window", 2], "oscillation_detected", 1),
        (NEVER_TWO, {"Wonder": '{"questions": ['}, [], "failed", 1),
        ("await never", {}, ["--generation-timeout", 2], "iteration_timeout", 3),
        ("await never", {}, ["--timeout", 2], "wall_clock_exhausted", 3),
        (HONEST, {}, ["--no-execute"], "qa passed", 0),
        # These flags are for its runs. `qa` would refuse them.
        (HONEST, {}, ["--retries", 1, "--permission-mode", "workspace-write"], "qa passed", 0),
    ],
)
def test_the_loop_stops_with_its_reason(bench, model, agent, answers, flags, reason, code):
    bench.agent(agent)
    model.answers |= answers

    assert ralph(bench, *flags, code=code)["stop_reason"] == reason


def test_a_falling_score_stops_it_and_the_best_generation_is_kept(bench, model):
    bench.agent(NEVER_TWO)
    model.answers["Revision"] = [
        revision(criteria_added=[criterion(id)], terms=[term(id)]) for id in ("a", "b")
    ]

    report = ralph(bench, code=1)

    assert (report["stop_reason"], report["best_generation"]) == ("grade_regressing", 1)
    assert len(call(bench, "lineage", "status", "latest")["generations"]) == 1
    assert bench.files() == {}


def test_one_budget_holds_over_all_generations(bench, model):
    assert ralph(bench, "--max-calls", 6, code=3)["stop_reason"] == "interrupted"
    assert len(model.questions) + len(bench.calls) == 6

    report = call(bench, "ralph", "latest", "--max-calls", 50)
    assert report["usage"]["calls"] == len(model.questions) + len(bench.calls)


def test_the_loop_survives_kill_9(bench):
    bench.agent(f'[ "$ID $TRY" != "2 2" ] || await never; {SLOW_LEARNER}')
    process = bench.ooo.start("ralph", bench.seed_file, "--max-generations", 2)
    wait_until(lambda: bench.calls.count("2") == 2, 90)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    job_id = call(bench, "ralph", "latest", "--no-wait")["job_id"]

    result = call(bench, "job", "wait", job_id)["result"]
    assert (result["stop_reason"], result["iterations"]) == ("qa passed", 2)
    assert result["status"] == "completed"
    assert bench.calls.count("1") == 1


def stop_a_loop(bench, generations):
    """Leaves the lineage `one` with a loop that could be resumed."""
    call(bench, "evolve", bench.seed_file, "--lineage-id", "one", code=None)
    for _ in range(generations - 1):
        call(bench, "evolve", "one", code=None)
    assert call(bench, "ralph", "one", "--max-calls", "0", code=3)


def test_ralph_does_not_take_an_earlier_success_for_that_of_a_new_seed(bench):
    stop_a_loop(bench, 1)
    call(bench, "evolve", "one", "--max-calls", "100")
    bench.seed({"description": "Never", "verify_command": "false"})

    call(bench, "ralph", "one", "--seed", bench.seed_file, "--max-calls", "100", code=1)


def test_ralph_ends_after_a_rewind_to_before_its_stopped_loop(bench):
    bench.seed(*numbered(3))
    stop_a_loop(bench, 2)
    call(bench, "lineage", "rewind", "one", "1")

    call(bench, "ralph", "one", "--max-calls", "100", "--timeout", "30")
