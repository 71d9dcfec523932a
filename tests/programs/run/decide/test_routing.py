"""Which model an attempt gets, and what happens when retries get nowhere."""

import pytest

from ouroboros.kernel.tree.failures import Sample, fingerprint
from ouroboros.kernel.tree.nodes import Placement
from ouroboros.programs.run.complexity import complexity
from ouroboros.programs.run.stagnation import detect
from support.simulation import REJECTION, Simulation, criterion, honest

TIERS = {"frugal_model": "small", "standard_model": "medium", "frontier_model": "large"}


@pytest.mark.parametrize(
    ("measures", "score"),
    [((0, 0, 0), 0), ((2000, 3, 2), 0.49), ((4000, 5, 5), 1), ((99999, 99, 0), 0.6)],
)
def test_complexity(measures, score):
    assert complexity(*measures) == score


@pytest.mark.parametrize(
    ("scores", "failures", "given", "models"),
    [
        ([0.1, 0.49, 1], 0, TIERS, ["small", "medium", "large"]),
        ([0.1, 0.49, 1], 0, {}, [None] * 3),
        ([0.1, 1], 0, {"frugal_model": "small", "agent_model": "usual"}, ["small", "usual"]),
        ([0.1], 2, TIERS, ["small", "small", "medium"]),
        ([0.1], 2, TIERS | {"escalation_threshold": 1}, ["small", "medium", "large"]),
        ([0.49] * 3, 0, TIERS | {"downgrade_success_streak": 2}, ["medium", "medium", "small"]),
        ([0.1, 1], 1, TIERS | {"model_tier": "standard"}, ["medium"] * 4),
    ],
)
def test_which_model_an_attempt_gets(scores, failures, given, models):
    wanted = [criterion(number) for number in range(len(scores))]
    simulation = Simulation(*wanted, has_planner=True, jobs=1, **given)
    simulation.placements = {str(n): Placement(complexity=each) for n, each in enumerate(scores)}
    simulation.agent = lambda ids, tries, files: (
        honest(ids, tries, files) if tries > failures else files
    )
    assert [each.model for each in simulation.finish().payloads("attempt.started")] == models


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
    ("period", "pattern", "persona", "calls"),
    [(1, "spinning", "hacker", 4), (2, "oscillation", "architect", 5)],
)
def test_stagnation_brings_in_a_persona_and_then_stops(period, pattern, persona, calls):
    simulation = Simulation(criterion(1, "out=right"), retries=20)
    simulation.agent = lambda ids, tries, files: {"out": str(tries % period)}

    simulation.finish()

    assert [each.persona for each in simulation.payloads("criterion.stagnated")] == [persona, None]
    advised = [each.personas for each in simulation.of_kind("attempt")]
    assert advised == [()] * (calls - 1) + [(persona,)]
    assert f"they got nowhere ({pattern})" in simulation.report.criteria[0].evidence


@pytest.mark.parametrize(("drift", "persona"), [(0, "simplifier"), (0.4, "researcher")])
def test_scores_that_stand_still_are_stagnation(drift, persona):
    simulation = Simulation(criterion(1, None), has_judge=True, retries=20)
    simulation.agent = lambda ids, tries, files: {"1": str(tries)}
    simulation.judge = lambda id, files: REJECTION | {"reason": files["1"], "drift": drift}

    simulation.finish()

    assert [each.persona for each in simulation.payloads("criterion.stagnated")] == [persona, None]
