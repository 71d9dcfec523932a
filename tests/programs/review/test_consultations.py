"""`ooo qa`, `ooo drift` and `ooo unstuck`."""

import asyncio
import json

import pytest

from ouroboros.kernel.runtimes.model import NoUsableAnswer, create_model
from ouroboros.kernel.seed.files import parse_seed
from ouroboros.kernel.settings import Settings
from ouroboros.programs.pm.answers import ProductRound
from ouroboros.programs.review.drift import Drift, combined, drifts
from ouroboros.programs.review.qa.grading import Quality, graded
from ouroboros.programs.review.unstuck import Advice, chosen_personas
from support.advice import ADVICE, GOOD, POOR
from support.runs import HONEST, numbered

PERSONAS = ["hacker", "researcher", "simplifier", "architect", "contrarian"]
STATED = {"constraints": ["No network"], "ontology_schema": {"fields": ["sum"]}}


def call(bench, *words, code=0):
    return bench.ooo(*words, "--json", code=code).json


def drift(goal=0, constraint=0, ontology=0, evidence=()):
    parts = {"goal": goal, "constraint": constraint, "ontology": ontology}
    found = {n: {"evidence": list(evidence), "reason": "So.", "drift": d} for n, d in parts.items()}
    return found | {"suggestions": []}


@pytest.mark.parametrize(
    ("answer", "verdict", "action"),
    [
        (GOOD | {"score": 0.8}, "pass", "done"),
        (GOOD | {"score": 0.79}, "revise", "continue"),
        (GOOD | {"meets_the_bar": False}, "revise", "continue"),
        (POOR | {"score": 0.4}, "revise", "continue"),
        (POOR | {"score": 0.39}, "fail", "escalate"),
    ],
)
def test_qa_verdicts(answer, verdict, action):
    found = graded(Quality.model_validate(answer), 0.8)
    assert (found.verdict, found.loop_action, found.passed) == (verdict, action, verdict == "pass")


def test_qa_reads_a_file(bench, model):
    bench.write({"notes.md": "보고서의 내용"})
    model.answers["Quality"] = f"```json\n{json.dumps(GOOD)}\n```"

    report = call(bench, "qa", "notes.md", "-q", "It has a summary")

    assert (report["verdict"], report["loop_action"]) == ("pass", "done")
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
    ("parts", "violations", "total"),
    [((0.2, 0.4, 0.4), 0, 0.3), ((0.5, 0.2, 0), 0, 0.31), ((0, 0, 0), 2, 0.06), ((1, 1, 1), 0, 1)],
)
def test_drift_is_weighted(parts, violations, total):
    document = {"goal": "g", "acceptance_criteria": ["It adds"], **STATED}
    seed = parse_seed(json.dumps(document), "test").seed

    assert combined(drifts(Drift.model_validate(drift(*parts)), seed, violations)) == total


@pytest.mark.parametrize(("goal", "total", "code"), [(0.48, 0.3, 0), (0.5, 0.31, 1)])
def test_drift_above_the_threshold_is_exit_1(bench, model, goal, total, code):
    bench.seed("It adds", **STATED)
    model.answers["Drift"] = drift(goal)
    flags = ["--output", "a + b", "--violation", "a", "--violation", "b"]

    assert call(bench, "drift", bench.seed_file, *flags, code=code)["combined_drift"] == total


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
    ("names", "pattern", "personas"),
    [
        ([], None, PERSONAS),
        (["contrarian"], None, ["contrarian"]),
        (["Architect, hacker"], "spinning", ["hacker", "architect"]),
        ([], "oscillation", ["architect"]),
    ],
)
def test_which_personas_are_asked(names, pattern, personas):
    assert chosen_personas(names, pattern) == personas


@pytest.mark.parametrize(
    ("flags", "personas"), [([], PERSONAS), (["--pattern", "oscillation"], ["architect"])]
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
@pytest.mark.parametrize(
    ("shape", "good", "bad"),
    [
        (Quality, GOOD, GOOD | {"score": 9}),
        (Drift, drift(), drift(-1)),
        (Advice, ADVICE, ADVICE | {"approach": " "}),
        (ProductRound, {}, {"goal": 1}),
    ],
)
def test_what_is_a_useless_answer(model_server, monkeypatch, shape, good, bad, spoil):
    for name, value in model_server.openai_env.items():
        monkeypatch.setenv(name, value)
    text = json.dumps(good)
    replies = {
        "prose": "Fine!",
        "cut off": text[:-1],
        "out of range": bad,
        "amid prose": f"It says {text}.",
    }
    model_server.answers[shape.__name__] = replies[spoil]
    model = create_model(Settings(llm_backend="openai", model="scripted"))

    with pytest.raises(NoUsableAnswer, match="no usable answer in 3 tries"):
        asyncio.run(model.ask("Well?", shape))


@pytest.mark.parametrize(
    "words",
    [
        "qa text -q good",
        "qa checklist text --seed ../seed.json",
        "drift ../seed.json --output text",
        "unstuck why -p hacker",
        "pm idea",
    ],
)
def test_a_useless_answer_is_an_error_and_never_an_approval(bench, model, words):
    bench.seed("It adds")
    model.answers |= dict.fromkeys(["Quality", "Drift", "Advice", "ProductRound"], "Fine!")

    assert "no usable answer in 3 tries" in bench.ooo(*words.split(), code=1).err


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
