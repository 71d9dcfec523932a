"""Which model an attempt gets, and what happens when retries get nowhere."""

import pytest

from ouroboros.kernel.tree.failures import Sample, fingerprint
from ouroboros.programs.run.complexity import complexity
from ouroboros.programs.run.stagnation import detect
from support.runs import HONEST, REJECT, evidence, numbered, step

TIERS = {
    "OUROBOROS_FRUGAL_MODEL": "small",
    "OUROBOROS_STANDARD_MODEL": "medium",
    "OUROBOROS_FRONTIER_MODEL": "large",
}
MIDDLING = {"tokens": 2000, "tools": 3, "depth": 2}


def payloads(bench, event_type):
    events = bench.ooo("events", "latest", "--json").json
    return [each["payload"] for each in events if each["event_type"] == event_type]


def models_used(bench):
    return [each["model"] for each in payloads(bench, "attempt.started")]


@pytest.mark.parametrize(
    ("measures", "score"),
    [((0, 0, 0), 0), ((2000, 3, 2), 0.49), ((4000, 5, 5), 1), ((99999, 99, 0), 0.6)],
)
def test_complexity(measures, score):
    assert complexity(*measures) == score


@pytest.mark.parametrize(
    ("tiers", "expected"), [(TIERS, ["small", "medium", "large"]), ({}, [None] * 3)]
)
def test_complexity_picks_the_model(bench, model, tiers, expected):
    bench.seed(*numbered(3))
    bench.agent(HONEST)
    hard = step("3", tokens=4000, tools=5, depth=5)
    model.answers["Plan"] = {"steps": [step("1"), step("2", **MIDDLING), hard]}

    bench.run("--sequential", env=tiers)

    assert models_used(bench) == expected


def test_failures_escalate(bench):
    bench.seed(*numbered(1))
    bench.agent(f"[ $TRY -lt 3 ] || {{ {HONEST}; }}")

    bench.run(env=TIERS | {"OUROBOROS_ESCALATION_THRESHOLD": "1"})

    assert models_used(bench) == ["small", "medium", "large"]


def test_successes_step_down(bench, model):
    bench.seed(*numbered(3))
    bench.agent(HONEST)
    model.answers["Plan"] = {"steps": [step(id, **MIDDLING) for id in "123"]}

    bench.run("--sequential", env=TIERS | {"OUROBOROS_DOWNGRADE_SUCCESS_STREAK": "2"})

    assert models_used(bench) == ["medium", "medium", "small"]


def samples(prints, scores=None, drift=0):
    scores = scores or [None] * len(prints)
    pairs = zip(prints, scores, strict=True)
    return [Sample(fingerprint=mark, score=score, drift=drift) for mark, score in pairs]


@pytest.mark.parametrize(
    ("history", "pattern"),
    [
        (samples("aa"), None),
        (samples("baaa"), "spinning"),
        (samples("abab"), "oscillation"),
        (samples("abcd"), None),
        (samples("abc", [0.3, 0.4, 0.5]), None),
        (samples("abc", [0.5, 0.505, 0.508]), "diminishing_returns"),
        (samples("abc", [0.5, 0.5, 0.5], drift=0.4), "no_drift"),
    ],
)
def test_patterns(history, pattern):
    assert detect(history, window=3, least_gain=0.01) == pattern


def test_a_failures_duration_does_not_make_it_a_new_one():
    assert fingerprint("1 failed in 0.31s") == fingerprint("1 failed in 2.05s")
    assert fingerprint("1 failed in 0.31s") != fingerprint("2 failed in 0.31s")


@pytest.mark.parametrize(
    ("output", "pattern", "persona", "calls"),
    [("same", "spinning", "hacker", 4), ("$((TRY % 2))", "oscillation", "architect", 5)],
)
def test_stagnation_brings_in_a_persona_and_then_stops(bench, output, pattern, persona, calls):
    bench.seed({"description": "It is right", "verify_command": "cat out; grep -q right out"})
    bench.agent(f"echo {output} > out")

    report = bench.run("--retries", 20, code=1)

    assert [each["persona"] for each in payloads(bench, "criterion.stagnated")] == [persona, None]
    assert len(bench.calls) == calls
    assert "Try another way" in bench.prompt(1, calls)
    assert "Try another way" not in bench.prompt(1, calls - 1)
    assert f"they got nowhere ({pattern})" in evidence(report)


@pytest.mark.parametrize(("drift", "persona"), [(0, "simplifier"), (0.4, "researcher")])
def test_scores_that_stand_still_are_stagnation(bench, model, drift, persona):
    bench.seed("It reads well")
    bench.agent("echo $TRY > out")
    model.answers["Ruling"] = [REJECT | {"reason": each, "drift": drift} for each in "vwxyz"]

    bench.run("--retries", 20, code=1)

    assert [each["persona"] for each in payloads(bench, "criterion.stagnated")] == [persona, None]
