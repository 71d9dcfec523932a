"""From a tool call's arguments to a command and its values, without a server."""

from pathlib import Path

import pytest

from ouroboros.firewall.invoke import Caller
from ouroboros.kernel.errors import BadInput
from ouroboros.kernel.home import Home
from ouroboros.kernel.settings import Settings
from ouroboros.shell.mcp import calls
from ouroboros.shell.mcp.catalog import first_party_tools
from ouroboros.shell.mcp.unsupported import ADVICE

TOOLS = first_party_tools()
SUCCESSOR = "conductor_decision_id predecessor_execution_id conductor_directive"
COMMITS = "auto_session_id execution_id checkpoint_commits checkpoint_attempted_ac_ids"
# Release 0.1.0 accepted these, and dropped them.
ONCE_DROPPED = {
    "auto": """efficiency_mode frugality_assurance domain attach_execution attach_job attach_session
        attach_source reconcile_run reconcile_source complete_product""",
    "evolve_step": f"benchmark_control recover_expired_claim {COMMITS} {SUCCESSOR}",
    "ralph": f"{COMMITS} {SUCCESSOR}",
    "execute_seed": f"""max_iterations auto_evaluate auto_evolve efficiency_mode
        frugality_assurance {SUCCESSOR}""",
    "interview": "last_question confused_terms references",
    "generate_seed": "ambiguity_score client_gates",
    "pm_interview": "last_question",
    "evaluate": "auto_evolve seed_handoff_id",
    "qa": "iteration_history",
    "ac_tree_hud": "max_nodes",
    "job_status": "view",
    "job_wait": "view stream",
}


@pytest.fixture
def prepare(tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "started_by_our_agent", lambda: False)
    caller = Caller(tmp_path, Home.locate(), Settings(), store=None, user=None)
    return lambda tool, given: calls.prepare(TOOLS[f"ouroboros_{tool}"], given, caller)


@pytest.fixture
def refusal(prepare):
    def refused(tool, given):
        with pytest.raises(BadInput) as error:
            prepare(tool, given)
        return f"{error.value.message} {error.value.hint}"

    return refused


@pytest.mark.parametrize(
    ("tool", "given", "command", "values"),
    [
        ("execute_seed", {"model_tier": "small"}, "run workflow", {"model_tier": "frugal"}),
        ("execute_seed", {"model_tier": "medium"}, "run workflow", {"model_tier": "standard"}),
        ("execute_seed", {"model_tier": "large"}, "run workflow", {"model_tier": "frontier"}),
        ("execute_seed", {"skip_qa": "True", "session_id": ""}, "run workflow", {"no_qa": True}),
        ("start_auto", {"goal": 5, "domain": None}, "auto goal", {"goal": "5"}),
        ("auto", {"commit_policy": "none"}, "auto goal", {"commit_policy": "none"}),
        ("auto", {"worktree_policy": "current"}, "auto goal", {"worktree_policy": "current"}),
        ("auto", {"pipeline_timeout_seconds": 7200.0}, "auto goal", {"timeout": 7200}),
        ("auto", {"max_repair_rounds": "0"}, "auto goal", {"max_repair_rounds": 0}),
        (
            "evolve_step",
            {"execute": False, "commit_policy": "ac_checkpoint"},
            "evolve step",
            {"no_execute": True, "commit_policy": "ac_checkpoint"},
        ),
        (
            "ralph",
            {"target": "a", "commit_policy": "none"},
            "ralph loop",
            {"target": "a", "commit_policy": "none"},
        ),
        ("ralph", {"lineage_id": "", "max_generations": 2}, "lineage status", {}),
        ("pm_interview", {"action": "generate"}, "pm interview", {"generate": True}),
        ("pm_interview", {"action": "resume"}, "pm interview", {"generate": False}),
        (
            "lateral_think",
            {"personas": ["hacker"], "persona": "all"},
            "unstuck think",
            {"persona": ["hacker"]},
        ),
        (
            "qa",
            {"artifact": "a", "pass_threshold": "0.5"},
            "qa artifact",
            {"artifact": "a", "pass_threshold": 0.5},
        ),
        (
            "job_wait",
            {"job_id": "j", "cursor": 4, "wait_for": "terminal", "timeout_seconds": 99},
            "job wait",
            {"job": "j", "cursor": 4, "until_end": True, "timeout_seconds": 20},
        ),
        (
            "job_wait",
            {"job_id": "j", "wait_for": "ac_change"},
            "job wait",
            {"job": "j", "cursor": 0, "until_end": False, "timeout_seconds": 20},
        ),
        ("brownfield", {}, "brownfield list", {}),
        ("brownfield", {"path": "a"}, "brownfield add", {"path": "a"}),
        ("brownfield", {"action": "scan", "scan_root": "a"}, "brownfield scan", {"root": "a"}),
        (
            "brownfield",
            {"action": "set_default", "path": "a", "is_default": False},
            "brownfield add",
            {"path": "a", "default": True, "no_default": True},
        ),
    ],
)
def test_the_command_and_the_values_that_a_call_means(prepare, tool, given, command, values):
    call = prepare(tool, given).call
    assert (f"{call.namespace} {call.command}", call.arguments) == (command, values)


@pytest.mark.parametrize("tool", ["checklist_verify", "measure_drift"])
def test_a_callers_own_session_id_comes_back_in_the_result(prepare, tool):
    artifact = {"artifact": "a"} if tool == "checklist_verify" else {}
    prepared = prepare(tool, {"session_id": "mine", "seed_content": "goal: g", **artifact})
    assert prepared.extra_result["session_id"] == "mine"
    assert Path(prepared.call.arguments["seed"]).read_text() == "goal: g"


def test_generate_seed_works_in_the_folder_that_it_is_given(prepare, tmp_path):
    (folder := tmp_path / "other").mkdir()
    assert prepare("generate_seed", {"session_id": "latest", "cwd": "other"}).caller.cwd == folder


@pytest.mark.parametrize(
    ("tool", "given", "cause"),
    [
        ("execute_seed", {"seed_pth": "a"}, "Did you mean `seed_path`?"),
        ("execute_seed", {"one": 1, "two": False}, "has no argument `one`, `two`"),
        ("execute_seed", {"seed_path": "a", "cwd": "/nowhere"}, "no folder /nowhere"),
        ("execute_seed", {"seed_path": "a", "seed_content": "b"}, "only one of `seed_path`, "),
        ("execute_seed", {"model_tier": "huge"}, "one of small, medium, large"),
        ("execute_seed", {"skip_qa": "maybe"}, "true or false"),
        ("execute_seed", {"seed_path": "a\0"}, "without a NUL"),
        ("execute_seed", {"seed_path": ["a"]}, "must be text"),
        ("job_wait", {"job_id": "j", "cursor": "soon"}, "a whole number"),
        ("job_wait", {"job_id": "j", "cursor": True}, "a whole number"),
        ("job_wait", {"job_id": "j", "cursor": 1.5}, "a whole number"),
        ("job_wait", {"job_id": "j", "cursor": -1}, "0 or more"),
        ("job_wait", {"job_id": "j", "cursor": 10**30}, "a whole number"),
        ("job_wait", {"job_id": "j", "wait_for": "phase_change"}, "one of raw, ac_change"),
        ("qa", {"artifact": "a", "pass_threshold": "nan"}, "must be a number"),
        ("job_status", {}, "needs `job_id`"),
        ("pm_interview", {"action": "dance"}, "one of start, resume, generate"),
        ("brownfield", {"action": "scan", "name": "a"}, "no use of `name`"),
        ("brownfield", {"indices": "1"}, "no use of `indices`"),
    ],
)
def test_a_bad_call_names_its_cause(refusal, tool, given, cause):
    assert cause in refusal(tool, given)


@pytest.mark.parametrize("tool", ONCE_DROPPED)
def test_an_argument_without_an_effect_is_refused_by_name(refusal, tool):
    for name in ONCE_DROPPED[tool].split():
        said = refusal(tool, {name: "x"})
        assert f"no argument `{name}`" in said
        assert ADVICE.get(name, "Call again without") in said
