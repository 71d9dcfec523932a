"""`ooo qa`, `ooo drift` and `ooo unstuck`."""

import json

import pytest

from support.advice import ADVICE, GOOD, POOR
from support.runs import HONEST, numbered


def call(bench, *words, code=0):
    return bench.ooo(*words, "--json", code=code).json


def drift(goal=0, constraint=0, ontology=0, evidence=()):
    parts = {"goal": goal, "constraint": constraint, "ontology": ontology}
    found = {n: {"evidence": list(evidence), "reason": "So.", "drift": d} for n, d in parts.items()}
    return found | {"suggestions": []}


@pytest.mark.parametrize(
    ("answer", "verdict", "action", "code"),
    [
        (GOOD | {"score": 0.8}, "pass", "done", 0),
        (f"```json\n{json.dumps(GOOD)}\n```", "pass", "done", 0),
        (GOOD | {"score": 0.79}, "revise", "continue", 1),
        (GOOD | {"meets_the_bar": False}, "revise", "continue", 1),
        (POOR | {"score": 0.39}, "fail", "escalate", 1),
    ],
)
def test_qa_verdicts(bench, model, answer, verdict, action, code):
    bench.write({"notes.md": "보고서의 내용"})
    model.answers["Quality"] = answer

    report = call(bench, "qa", "notes.md", "-q", "It has a summary", code=code)

    assert (report["verdict"], report["loop_action"]) == (verdict, action)
    assert "보고서의 내용" in model.prompts("Quality")[0]


def test_a_qa_session_knows_its_last_findings(bench, model):
    model.answers["Quality"] = [POOR, GOOD]
    words = ("qa", "Some text", "-q", "It has a summary", "--qa-session-id", "mine")
    call(bench, *words, code=1)

    assert call(bench, *words)["iteration"] == 2
    assert "It has no summary." in model.prompts("Quality")[1]


def test_a_checklist_judges_each_criterion(bench, model):
    bench.seed("It has a title", "It has a summary")
    model.answers["Quality"] = lambda prompt: POOR if "It has a summary" in prompt else GOOD

    report = call(bench, "qa", "checklist", "# Title", "--seed", bench.seed_file, code=1)

    assert [each["passed"] for each in report["checklist"]] == [True, False]
    assert (report["pass_rate"], report["run_feedback"]) == (0.5, ["It has no summary."])


@pytest.mark.parametrize(
    ("parts", "flags", "total"),
    [
        ((0.2, 0.4, 0.4), [], 0.3),
        ((0.5, 0.2, 0), [], 0.31),
        ((0, 0, 0), ["--violation", "a", "--violation", "b"], 0.06),
        ((1, 1, 1), [], 1),
    ],
)
def test_drift_is_weighted(bench, model, parts, flags, total):
    bench.seed("It adds", constraints=["No network"], ontology_schema={"fields": ["sum"]})
    model.answers["Drift"] = drift(*parts)

    report = call(
        bench, "drift", bench.seed_file, "--output", "a + b", *flags, code=int(total > 0.3)
    )

    assert report["combined_drift"] == total


def test_drift_reads_uncommitted_work_and_shows_only_evidence_that_is_there(bench, model):
    bench.commit({"old.py": "UNTOUCHED = 1\n"})
    bench.write({"new.py": "import requests\n"})
    bench.seed("It adds")
    model.answers["Drift"] = drift(0.2, 1, 1, evidence=["import requests", "import made_up"])

    shown = bench.ooo("drift", bench.seed_file).out

    assert (
        "Drift 0.1 is within" in shown and "| import requests" in shown and "made_up" not in shown
    )
    assert "UNTOUCHED" not in model.prompts("Drift")[0]


def test_drift_of_a_run(bench, model):
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    run_id = bench.run()["session_id"]
    model.answers["Drift"] = drift()

    assert call(bench, "drift")["session_id"] == run_id
    assert "+++ b/1.txt" in model.prompts("Drift")[0]


@pytest.mark.parametrize(
    ("flags", "personas"),
    [
        ([], ["hacker", "researcher", "simplifier", "architect", "contrarian"]),
        (["-p", "contrarian"], ["contrarian"]),
        (["--pattern", "oscillation"], ["architect"]),
    ],
)
def test_unstuck_asks_each_persona_apart(bench, model, flags, personas):
    model.answers["Advice"] = ADVICE

    report = call(bench, "unstuck", "The cache is stale", *flags)

    assert [each["persona"] for each in report["advice"]] == personas
    for persona in personas:
        assert sum(f"You are the {persona}." in each for each in model.prompts("Advice")) == 1


def test_unstuck_reads_a_failed_runs_history(bench, model):
    bench.seed({"description": "It is right", "verify_command": "cat out; false"})
    bench.agent('echo "wrong in way $TRY" > out')
    bench.run("--retries", 1, code=1)
    model.answers["Advice"] = ADVICE

    assert "Instead: Measure." in bench.ooo("unstuck", "-p", "hacker").out
    assert all(f"wrong in way {n}" in model.prompts("Advice")[0] for n in (1, 2))


@pytest.mark.parametrize("spoil", ["prose", "cut off", "out of range", "amid prose"])
@pytest.mark.parametrize("command", ["qa", "checklist", "drift", "unstuck", "pm"])
def test_a_useless_answer_is_an_error_and_never_an_approval(bench, model, command, spoil):
    bench.seed("It adds")
    title, good, bad, words = {
        "qa": ("Quality", GOOD, GOOD | {"score": 9}, ("qa", "text", "-q", "good")),
        "checklist": (
            "Quality",
            GOOD,
            GOOD | {"score": 9},
            ("qa", "checklist", "text", "--seed", bench.seed_file),
        ),
        "drift": ("Drift", drift(), drift(-1), ("drift", bench.seed_file, "--output", "text")),
        "unstuck": (
            "Advice",
            ADVICE,
            ADVICE | {"approach": " "},
            ("unstuck", "why", "-p", "hacker"),
        ),
        "pm": ("ProductRound", {}, {"goal": 1}, ("pm", "an idea")),
    }[command]
    text = json.dumps(good)
    replies = {
        "prose": "Fine!",
        "cut off": text[:-1],
        "out of range": bad,
        "amid prose": f"It says {text}.",
    }
    model.answers[title] = replies[spoil]

    assert "no usable answer in 3 tries" in bench.ooo(*words, code=1).err


@pytest.mark.parametrize(
    "words",
    [
        ("qa", "text"),
        ("qa", "-q", "good"),
        ("qa", "text", "-q", "good", "--pass-threshold", 80),
        ("qa", "checklist", "text"),
        ("drift",),
        ("unstuck", "why", "-p", "hackr"),
        ("evolve",),
        ("ralph", "no-such"),
    ],
)
def test_bad_input_costs_nothing(bench, model, words):
    bench.ooo(*words, code=2)
    assert not model.requests


def test_drift_shows_the_model_no_secret_file_and_no_other_project(bench, model):
    bench.commit({"app/main.py": "MAIN = 1\n", "app/.env": "hunter2\n", "other/x": "SIBLING\n"})
    bench.write({"other/x": "SIBLING, changed\n"})
    bench.seed("It adds")
    model.answers["Drift"] = drift()

    bench.ooo("drift", bench.seed_file, cwd=bench.project / "app")

    (prompt,) = model.prompts("Drift")
    assert "MAIN = 1" in prompt and "hunter2" not in prompt and "SIBLING" not in prompt
