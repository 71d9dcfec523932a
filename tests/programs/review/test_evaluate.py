"""`ooo evaluate`, with its three stages, and `ooo detect`."""

import json

import pytest

from ouroboros.kernel.evaluation.checks import coverage_shortfall
from ouroboros.kernel.evaluation.consensus import tally
from ouroboros.kernel.evaluation.judges import Ruling, first_judgement
from ouroboros.kernel.evaluation.material import Material
from ouroboros.kernel.evaluation.verdicts import Vote
from ouroboros.kernel.settings import Settings
from ouroboros.kernel.workspace.toolchains import detect_commands
from support.runs import APPROVE, NO, REJECT, YES, evidence, numbered, statuses

MECHANICAL = ".ouroboros/mechanical.toml"
UNSURE = APPROVE | {"uncertainty": 0.6}


def evaluate(bench, *flags, **options):
    return bench.ooo("evaluate", bench.seed_file, "--json", *flags, **options).json


@pytest.fixture
def poem(bench):
    bench.commit({"poem.txt": "Roses are red\n"})
    bench.write({"poem.txt": "Roses are red\nViolets are blue\n"})
    principles = [{"name": "brevity", "description": "Fewer words are better", "weight": 0.9}]
    bench.seed("The poem has a second line", evaluation_principles=principles)


def test_checks_decide_without_a_model_and_nothing_is_changed(bench):
    bench.commit({"README": "Numbers\n"})
    bench.write({"1.txt": "1\n", "2.txt": "wrong\n"})
    before = bench.files()
    bench.seed(*numbered(2), "It reads well")

    report = evaluate(bench, code=1)

    assert statuses(report) == ["passed", "failed", "unverified"]
    assert bench.files() == before


def test_that_a_check_would_fail_in_an_empty_folder_is_no_proof(bench):
    bench.write({"1.txt": "1\n"})
    bench.seed(*numbered(1))

    assert statuses(evaluate(bench, code=1)) == ["unverified"]


def test_the_judge_sees_the_diff_and_the_principles(bench, model, poem):
    assert evaluate(bench, "--artifact", "I added a line.", "--artifact-type", "docs")["approved"]

    (prompt,) = model.prompts("Ruling")
    assert "Its kind: docs\nI added a line." in prompt.partition("It is a claim")[2]
    assert "+Violets are blue" in prompt
    assert "Fewer words are better" in prompt


def test_a_failing_project_command_ends_it_before_any_judge(bench, model, poem):
    bench.write({MECHANICAL: 'lint = "! grep Violets poem.txt"\n'})

    assert evaluate(bench, code=1)["mechanical"][0]["status"] == "failed"
    assert not model.questions


def test_what_failed_at_the_base_too_is_not_blamed(bench, model, poem):
    bench.write({MECHANICAL: 'lint = "! grep Roses poem.txt"\n'})

    assert evaluate(bench, "--base", "HEAD")["mechanical"][0]["status"] == "preexisting"


@pytest.mark.parametrize(
    ("output", "status"),
    [
        ("TOTAL 10 1 90%", "passed"),
        ("TOTAL 10 4 60%", "failed"),
        ("total: statements 85.5%", "passed"),
        ("85.00% coverage, +0.5% change", "passed"),
        ("a: 3.0% b: 90.0%", "failed"),
        ("..  [100%]", "failed"),
        ("ok", "failed"),
    ],
)
def test_which_coverage_reaches_the_threshold(output, status):
    assert ("failed" if coverage_shortfall(output, 0.7) else "passed") == status


@pytest.mark.parametrize(("figure", "status"), [("90%", "passed"), ("60%", "failed")])
def test_coverage_is_held_to_its_threshold(bench, poem, figure, status):
    bench.commit({MECHANICAL: 'coverage = "cat figure"\n', "figure": "TOTAL 10 2 80%"})
    bench.write({"figure": f"TOTAL 10 1 {figure}"})

    assert evaluate(bench, code=None)["mechanical"][0]["status"] == status


@pytest.mark.parametrize(
    ("ruling", "why"),
    [
        (APPROVE | {"score": 0.5}, "score of 0.5 is below 0.8"),
        (APPROVE | {"reward_hacking_risk": 0.9}, "games its check"),
        (REJECT, "rude"),
    ],
)
def test_what_is_no_pass(ruling, why):
    material = Material(parts=["diff"], files=(), has_changes=True)

    judgement = first_judgement(Ruling(**ruling), "commit", material, Settings())

    assert (judgement.approved, why in judgement.reason) == (False, True)


def test_a_threshold_is_a_setting(bench, model, poem):
    model.answers["Ruling"] = APPROVE | {"score": 0.5}
    assert "score of 0.5 is below 0.8" in evidence(evaluate(bench, code=1))
    bench.ooo("config", "set", "evaluation.satisfaction_threshold", "0.4")

    assert evaluate(bench)["approved"]


@pytest.mark.parametrize(
    ("ruling", "trigger"),
    [(UNSURE, "stage2_uncertainty"), (APPROVE | {"drift": 0.5}, "seed_drift_alert")],
)
def test_doubt_calls_for_advocate_devil_and_judge(bench, model, poem, ruling, trigger):
    model.answers["Ruling"] = ruling
    model.answers["Opinion"] = [YES, NO | {"reason": "It does not scan."}, NO]

    report = evaluate(bench, code=1)

    assert f"one model as advocate, devil and judge (for {trigger})" in evidence(report)
    assert "It does not scan." in model.prompts("Opinion")[2]


@pytest.mark.parametrize(
    ("votes", "status"),
    [
        ([YES, YES, NO], "passed"),
        ([YES, YES | {"score": 0.2}, NO], "failed"),
        ([YES, "No comment."], "unverified"),
    ],
)
def test_several_models_vote(bench, model, poem, votes, status):
    model.answers["Opinion"] = votes
    voters = {"OUROBOROS_CONSENSUS_MODELS": "ash, openai:birch, cedar"}

    report = evaluate(bench, "--consensus", code=None, env=voters)

    assert statuses(report) == [status]
    assert {each["model"] for each in model.requests} == {"scripted", "ash", "birch", "cedar"}
    if status != "unverified":
        assert "A consensus of ash, openai:birch, cedar" in evidence(report)


@pytest.mark.parametrize(
    ("cast", "approved"),
    [([True, True, False], True), ([True, False, False], False), ([True, True, None], True)],
)
def test_the_tally(cast, approved):
    assert (
        tally([Vote(voter="v", approved=each, reason="") for each in cast], Settings()) == approved
    )


def test_a_large_diff_is_judged_in_parts_and_nothing_is_cut(bench, model, poem):
    lines = [f"line {number} of a very long poem" for number in range(10_000)]
    bench.write({"epic.txt": "\n".join(lines)})
    model.answers["PartNotes"] = {"notes": "Nothing amiss here."}

    assert "Judged in 3 parts" in evidence(evaluate(bench))

    shown = set("".join(model.prompts("PartNotes")).splitlines())
    assert all(f"+{line}" in shown for line in lines)


def test_a_diff_past_the_limit_is_not_approved(bench, model, poem):
    bench.write({"epic.txt": "a long line of verse\n" * 100_000})

    assert "too large to be judged" in evidence(evaluate(bench, code=1))


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        (
            {"pyproject.toml": "[tool.ruff]\n[tool.mypy]\n", "tests/test_a.py": ""},
            {"lint": "ruff check .", "test": "python3 -m pytest -q", "static": "mypy ."},
        ),
        (
            {"package.json": json.dumps({"scripts": {"test": "tape"}}), "pnpm-lock.yaml": ""},
            {"test": "pnpm run test"},
        ),
        (
            {"go.mod": ""},
            {"build": "go build ./...", "test": "go test ./...", "static": "go vet ./..."},
        ),
        (
            {"Cargo.toml": ""},
            {"lint": "cargo clippy", "build": "cargo build", "test": "cargo test"},
        ),
    ],
)
def test_the_commands_that_are_detected(bench, monkeypatch, files, commands):
    monkeypatch.setenv("PATH", bench.ooo.env["PATH"])
    bench.write(files)

    assert detect_commands(bench.project) == commands


def test_detect_writes_what_a_run_then_uses(bench):
    commands = {"build": "go build ./...", "test": "go test ./...", "static": "go vet ./..."}
    bench.write({"go.mod": ""})
    bench.seed("Anything")

    assert bench.ooo("detect", "--json").json["commands"] == commands
    assert evaluate(bench, "--dry-run")["mechanical"] == commands


def test_detect_keeps_the_users_file(bench):
    bench.write({"go.mod": "", MECHANICAL: 'test = "make check"\n'})

    assert bench.ooo("detect", "--json").json["commands"] == {"test": "make check"}
    assert "build" in bench.ooo("detect", "--force", "--json").json["commands"]


def test_a_consensus_that_is_not_reached_leaves_a_rejection_standing(bench, model, poem):
    bench.seed({"description": "Violets", "verify_command": "grep Violets poem.txt"})
    model.answers |= {"Ruling": REJECT, "Opinion": "No comment."}

    assert statuses(evaluate(bench, "--consensus", "--base", "HEAD", code=1)) == ["failed"]


@pytest.mark.parametrize("run", [["--run", "latest", "--criterion", "File 1 holds 1"], []])
def test_the_latest_run_lends_its_check(bench, run):
    bench.seed(*numbered(1))
    bench.agent("echo 1 > 1.txt")
    bench.run()

    assert "grep -qx 1 1.txt" in bench.ooo("evaluate", *run, "--dry-run").out


def test_a_tilde_in_a_path_is_the_home_folder(bench):
    bench.seed(*numbered(1))
    bench.seed_file.rename(bench.ooo.user_home / "seed.json")

    assert "grep -qx" in bench.ooo("evaluate", "~/seed.json", "--dry-run").out
    assert "~no-such-user" in bench.ooo("evaluate", "~no-such-user/s.yaml", code=2).err


def test_another_projects_run_is_not_taken_unasked(bench):
    bench.seed(*numbered(1))
    bench.agent("echo 1 > 1.txt")
    bench.run()

    assert (
        "nothing to evaluate" in bench.ooo("dispatch", "ooo evaluate", cwd=bench.notes, code=2).err
    )
