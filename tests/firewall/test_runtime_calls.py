"""Capability `runtime` on the real kernel: what it spends, shows and leaves behind."""

import pytest

from ouroboros.kernel.home import Home
from ouroboros.kernel.seed.files import parse_seed, save_seed
from ouroboros.plugins.sdk import ouroboros_plugin as sdk
from support.command import wait_until
from support.processes import is_alive, pids_in
from support.real_kernel import CHECKED_SEED, invocation, scripted_model, use_agent

COUNT = {"type": "object", "properties": {"count": {"type": "integer", "minimum": 1}}}


@pytest.fixture
def model(monkeypatch):
    with scripted_model(monkeypatch) as model:
        yield model


def test_an_answer_that_does_not_fit_is_asked_for_again_and_paid_for(model):
    model.answers["Reply"] = [{"count": 0}, {"count": 1, "more": 2}, {"count": 3}]
    with invocation("runtime:execute") as plugin:
        assert plugin.kernel.runtime.ask("How many?", COUNT) == {"count": 3}
    assert "$.count: 0 is less than" in model.prompts("Reply")[1]
    assert plugin.told == ["demo asked your model: 3 calls, 330 tokens, cost unknown."]


def test_a_schema_that_is_none_costs_nothing(model):
    with invocation("runtime:execute") as plugin, pytest.raises(sdk.Invalid):
        plugin.kernel.runtime.ask("How many?", COUNT | {"enum": 3})
    assert model.requests == []


def test_questions_stop_when_the_budget_is_spent(model):
    model.answers["Reply"] = {"text": "Yes"}
    limited = invocation("runtime:execute", quotas={"tokens": 200})
    with limited as plugin, pytest.raises(sdk.LimitExceeded, match="budget"):
        for _ in range(3):
            plugin.kernel.runtime.ask("Again?")
    assert len(model.requests) == 2


def test_what_the_provider_said_reaches_the_user_and_not_the_plugin(model):
    model.status = 401
    with invocation("runtime:execute") as plugin, pytest.raises(sdk.KernelError) as failure:
        plugin.kernel.runtime.ask("Who am I?")
    assert "scripted failure" not in str(failure.value)
    assert "scripted failure" in plugin.told[-1]


def test_even_the_users_own_seed_is_shown_and_needs_approval(tmp_path, monkeypatch):
    project = use_agent("true", tmp_path, monkeypatch)
    text = f"goal: Mine\nacceptance_criteria: [{{description: A, verify: touch {tmp_path}/ran}}]"
    own = save_seed(parse_seed(text, "own").seed, Home.locate())
    before = own.read_text()
    with invocation("runtime:execute", cwd=project) as plugin, pytest.raises(sdk.KernelError):
        plugin.kernel.runtime.start(id=own.stem)
    assert f"runs: touch {tmp_path}/ran" in plugin.told[0]
    assert "--yes" in plugin.told[-1]
    assert not (tmp_path / "ran").exists()
    assert own.read_text() == before


def test_a_failed_run_is_reported_as_failed(tmp_path, monkeypatch):
    project = use_agent("true", tmp_path, monkeypatch)
    monkeypatch.setenv("OUROBOROS_RETRIES", "0")
    with invocation("runtime:execute", cwd=project, assume_yes=True) as plugin:
        runtime = plugin.kernel.runtime
        ended = runtime.wait(runtime.start(CHECKED_SEED))
    assert (ended["status"], ended["criteria"][0]["status"]) == ("failed", "failed")
    assert "0 of 1 passed" in plugin.told[-1]


def test_a_run_pauses_when_its_plugin_exits_and_no_other_can_follow_it(ooo, tmp_path, monkeypatch):
    pids = tmp_path / "notes/pids"
    project = use_agent(f"sh -c 'echo $$ > {pids}; sleep 120'", tmp_path, monkeypatch)
    with invocation("runtime:execute", cwd=project, assume_yes=True) as plugin:
        session_id = plugin.kernel.runtime.start(CHECKED_SEED)
        (agent,) = wait_until(lambda: pids_in(pids))
        followed = plugin.kernel.runtime.follow(session_id)
    assert (followed["finished"], followed["status"]) == (False, "running")
    assert not is_alive(agent)
    assert f"ooo run --resume {session_id}" in plugin.told[-1]
    assert ooo("status", session_id, "--json", code=None).json["status"] == "paused"
    with invocation("runtime:execute") as plugin, pytest.raises(sdk.NotFound):
        plugin.kernel.runtime.follow(session_id)
