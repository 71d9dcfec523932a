"""The model tier, the commit policy and the worktree policy each have their effect."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from ouroboros.kernel.errors import BadInput
from ouroboros.kernel.settings import Settings
from ouroboros.programs.run.options import require_branch_for_commits, require_model_for_tier
from support.advice import EVOLVING
from support.mcp_host import Host
from support.runs import HONEST, numbered
from support.todo_goal import ANSWERS, GOAL, WRITE_TODO


def branches(bench):
    return bench.git("branch", "--list", "ouroboros/*", "--format=%(refname:short)").split()


def test_a_model_tier_holds_for_every_attempt(bench):
    bench.seed(*numbered(1))
    bench.agent(f'echo $OUROBOROS_AGENT_MODEL >> "$NOTES/models"; [ $TRY = 1 ] || {{ {HONEST}; }}')
    models = {"FRUGAL": "cheap", "STANDARD": "usual", "FRONTIER": "dear"}
    env = {f"OUROBOROS_{tier}_MODEL": name for tier, name in models.items()}
    host = Host(bench.ooo, env=env | {"OUROBOROS_ESCALATION_THRESHOLD": "1"})
    run = {"seed_path": str(bench.seed_file), "cwd": str(bench.project), "model_tier": "medium"}

    large = run | {"model_tier": "large"}
    assert "config set frontier_model" in Host(bench.ooo).refusal("execute_seed", **large)
    assert host.finish(host("start_execute_seed", **run))["success"]
    assert (bench.notes / "models").read_text().split() == ["usual", "usual"]


def test_the_agents_usual_model_does_not_stand_in_for_a_tier():
    assert require_model_for_tier(Settings(model_tier="standard")) is None
    with pytest.raises(BadInput, match="No model is set for the frugal tier"):
        require_model_for_tier(Settings(model_tier="frugal", agent_model="a", frontier_model="b"))


@pytest.mark.parametrize(
    ("policy", "has_git", "in_place", "refusal"),
    [
        (None, False, True, None),
        ("none", False, True, None),
        ("ac_checkpoint", True, False, None),
        ("ac_checkpoint", False, False, "no git repository"),
        ("final_only", True, True, "in place"),
    ],
)
def test_commits_are_refused_where_there_is_no_branch(policy, has_git, in_place, refusal):
    project = SimpleNamespace(git_dir=Path(".git") if has_git else None)
    if refusal is None:
        assert require_branch_for_commits(policy, project, in_place=in_place) is None
        return
    with pytest.raises(BadInput, match=refusal):
        require_branch_for_commits(policy, project, in_place=in_place)


def test_checkpoints_are_one_commit_for_each_criterion_without_the_users_own_files(bench):
    bench.commit({"kept.txt": "kept"})
    bench.write({"draft.txt": "not committed"})
    bench.seed(*numbered(2))
    bench.agent(HONEST)
    head = bench.git("rev-parse", "HEAD")

    bench.run("--commit-policy", "ac_checkpoint", "--sequential")

    [branch] = branches(bench)
    log = bench.git("log", "--reverse", "--format=%s", "--name-only", f"HEAD..{branch}")
    assert list(filter(None, log.splitlines())) == [
        *("File 1 holds 1", "1.txt"),
        *("File 2 holds 2", "2.txt"),
    ]
    assert bench.git("rev-parse", "HEAD") == head


def test_no_commit_is_made_for_a_lineage_that_asks_for_none(bench, model):
    model.answers |= EVOLVING
    bench.commit({"kept.txt": "kept"})
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    host = Host(bench.ooo)
    start = {"seed_content": bench.seed_file.read_text(), "project_dir": str(bench.project)}

    job = host("ralph", lineage_id="b", max_generations=2, commit_policy="none", **start)
    looped = host.finish(job)

    assert (looped["status"], looped["lineage_id"], looped["iterations"]) == ("completed", "b", 1)
    assert "1.txt" in bench.files()
    assert bench.git("rev-list", "--all", "--count").strip() == "1"


@pytest.mark.parametrize(("policy", "in_place"), [("always", False), ("current", True)])
def test_the_worktree_policy_says_where_autos_agent_works(bench, model, policy, in_place):
    model.answers |= ANSWERS
    bench.commit({"kept.txt": "kept"})
    bench.agent(f'pwd -P > "$NOTES/folder"\n{WRITE_TODO}')
    host = Host(bench.ooo)
    asked = {"worktree_policy": policy, "commit_policy": "none", "cwd": str(bench.project)}

    done = host.finish(host("start_auto", goal=GOAL, **asked))

    assert ((bench.notes / "folder").read_text().strip() == str(bench.project)) is in_place
    assert (done["status"], "todo.py" in bench.files(), branches(bench)) == ("completed", True, [])
    other = ("--worktree-policy", "auto" if in_place else "none")
    assert "began its run" in bench.ooo("auto", "--resume", "latest", *other, code=2).err
