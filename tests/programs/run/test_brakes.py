"""Budgets, a provider's limits and the watchdog."""

import pytest

from ouroboros.kernel.runtimes.budget import reached_limit
from ouroboros.kernel.runtimes.usage import Usage
from ouroboros.kernel.settings import Settings
from support.processes import is_alive, pids_in, stubborn_family
from support.runs import HONEST, evidence, numbered, statuses


def test_the_budget_pauses_and_a_higher_one_goes_on(bench):
    bench.seed(*numbered(4))
    bench.agent(HONEST)

    paused = bench.run("--max-calls", 2, code=3)
    assert paused["status"] == "paused"
    assert "higher --max-calls" in paused["reason"]
    assert len(bench.calls) == 2

    bench.resume(code=3)
    assert len(bench.calls) == 2

    assert statuses(bench.resume("--max-calls", 4)) == ["passed"] * 4
    assert sorted(bench.calls) == ["1", "2", "3", "4"]


def test_planning_work_and_judging_share_one_budget(bench, model):
    bench.seed(*numbered(2))
    bench.agent(HONEST)

    bench.run("--max-calls", 4, code=3)
    assert [title for title, _ in model.questions] == ["Plan", "Ruling"]

    assert bench.resume("--max-calls", 5)["usage"]["calls"] == 5


def test_tokens_are_counted_before_each_spend(bench, model):
    bench.seed(*numbered(2))
    bench.agent(HONEST)

    assert bench.run("--max-tokens", 110, code=3)["usage"]["calls"] == 1
    assert not bench.calls


def test_the_known_part_of_the_cost_is_held_to_the_budget():
    spent = Usage.of_call(1, 1, 30.0) + Usage.of_call(1, 1, None)
    assert reached_limit(Settings(), spent, 0) is None
    assert reached_limit(Settings(), spent + Usage.of_call(1, 1, 20.0), 0) == ("$50", "--max-cost")


def test_unknown_cost_is_shown_as_unknown(bench):
    bench.seed(*numbered(1))
    bench.agent(HONEST)

    assert bench.run()["usage"]["cost_usd"] is None
    assert "cost unknown" in bench.ooo("status", "latest").out


def test_the_time_limit_pauses(bench):
    bench.seed(*numbered(1))
    bench.agent(f"await go; {HONEST}")

    assert "time limit of 1 s" in bench.run("--timeout", 1, code=3)["reason"]
    (bench.notes / "go").touch()
    assert statuses(bench.resume("--timeout", 600)) == ["passed"]


@pytest.mark.parametrize("status", [401, 429])
def test_a_providers_refusal_pauses_and_burns_no_retry(bench, model, status):
    bench.seed("It reads well")
    bench.agent(HONEST)
    model.status = status

    bench.run("--retries", 0, code=3)
    model.status = 200

    assert statuses(bench.resume()) == ["passed"]
    assert bench.calls == ["1"]


def test_the_watchdog_ends_an_agent_with_all_its_descendants(bench):
    bench.seed(*numbered(1))
    bench.agent(stubborn_family(bench.notes / "pids") + "; await never")

    report = bench.run("--attempt-timeout", 3, "--retries", 0, code=1)

    assert "it was stopped after 3 s" in evidence(report)
    pids = pids_in(bench.notes / "pids")
    assert pids
    assert not any(map(is_alive, pids))


def test_the_watchdog_ends_an_idle_agent_and_spares_a_silent_busy_one(bench):
    bench.seed(*numbered(2))
    busy = "import time\nend = time.time() + 5\nwhile time.time() < end: pass"
    bench.agent(f"if [ $ID = 1 ]; then sleep 100; else python -c '{busy}'; fi; {HONEST}")

    report = bench.run("--retries", 0, code=1, env={"OUROBOROS_IDLE_TIMEOUT": "2"})

    assert statuses(report) == ["failed", "passed"]
    assert "no output and no activity" in evidence(report)


def test_after_one_criterion_is_amended_only_that_one_is_worked_on(bench):
    criteria = numbered(3)
    bench.seed(*criteria)
    bench.agent(HONEST)
    bench.run()

    criteria[1] = {"description": "File 2 holds two", "verify_command": "grep -qx two 2.txt"}
    bench.seed(*criteria)
    bench.agent("echo two > 2.txt")

    assert statuses(bench.run()) == ["passed"] * 3
    assert bench.calls[3:] == ["2"]


def test_the_same_holds_for_criteria_in_prose(bench, model):
    bench.seed("File 1 reads well", "File 2 reads well")
    bench.agent(HONEST)
    bench.run()

    bench.seed("File 1 reads well", "File 2 reads well, and rhymes")
    bench.agent("echo two, too > 2.txt")

    assert statuses(bench.run()) == ["passed"] * 2
    assert bench.calls[2:] == ["2"]
