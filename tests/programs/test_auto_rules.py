"""The rules of `ooo auto` and its fold, with no model, store or process."""

from functools import reduce

import pytest

from ouroboros.kernel.runtimes.usage import Usage
from ouroboros.kernel.settings import Settings
from ouroboros.kernel.store.aggregates import Observed
from ouroboros.kernel.workspace.project import Project
from ouroboros.programs.auto.events import (
    AutoEnded,
    AutoStarted,
    Interviewed,
    Ran,
    SeedApproved,
    WorkRejected,
)
from ouroboros.programs.auto.rules import after_seed, next_step, should_evolve, shown_session
from ouroboros.programs.auto.state import fold
from ouroboros.programs.interview.seed.report import SeedReport
from ouroboros.programs.sessions.flags import flags_for_agents, flags_for_subcommand


def session(*events):
    started = AutoStarted(
        id="a", flags={}, goal="g", brief=None, project=Project(root="/p"), interview_id="i"
    )
    return reduce(fold, [started, *events], None)


def interviewed(phase="seed_generation", calls=1):
    spent = {"interview": Usage(calls=calls)}
    return Interviewed(phase=phase, questions=(), rounds=1, ambiguity=0, ledger=(), spent=spent)


def seeded(grade="A", status="completed"):
    rest = {"interview_id": "i", "ambiguity_score": 0, "findings": (), "how_to_try": None}
    return after_seed(SeedReport(status=status, grade=grade, usage=Usage(calls=2), **rest))


APPROVED = [interviewed(), seeded(), SeedApproved(run_id="r")]
RAN = Ran(phase="run", spent={"run": Usage(calls=4)})
REJECTED = WorkRejected(
    phase="evolve", lineage_id="l", spent={"run": Usage(), "ralph": Usage(calls=4)}
)


@pytest.mark.parametrize(
    ("events", "step", "calls"),
    [
        ([], "interview", 0),
        ([interviewed("interview")], "interview", 1),
        ([interviewed("interview"), interviewed(calls=3)], "write_seed", 3),
        ([interviewed(), seeded("B")], "write_seed", 3),
        ([interviewed(), seeded("C", "failed")], "write_seed", 3),
        ([interviewed(), seeded("A", "paused")], "write_seed", 3),
        ([interviewed(), seeded()], "approve", 3),
        (APPROVED, "run", 3),
        ([*APPROVED, RAN], "run", 7),
        ([*APPROVED, RAN, REJECTED], "evolve", 7),
    ],
)
def test_the_next_step_and_what_has_been_spent(events, step, calls):
    auto = session(*events)
    assert (next_step(auto), auto.spent_besides().calls) == (step, calls)


@pytest.mark.parametrize(
    ("status", "settings", "evolves"),
    [
        ("failed", {}, True),
        ("failed", {"auto_generations": 1}, False),
        ("failed", {"worktree_policy": "current"}, False),
        ("paused", {}, False),
        ("cancelled", {}, False),
        ("completed", {}, False),
    ],
)
def test_when_the_seed_evolves(status, settings, evolves):
    assert should_evolve(status, Settings(**settings)) == evolves


@pytest.mark.parametrize(
    ("ended", "has_owner", "shown"),
    [
        (None, True, "running"),
        (None, False, "paused"),
        ("blocked", True, "running"),
        ("blocked", False, "blocked"),
    ],
)
def test_the_lease_says_whether_it_is_running(ended, has_owner, shown):
    auto = session(*[AutoEnded(status=ended, blocker="why")] if ended else [])
    assert shown_session(Observed(auto, has_owner)).status == shown


@pytest.mark.parametrize(
    ("flags", "spent", "passed"),
    [
        ({}, Usage(), {}),
        ({"runtime": "codex", "timeout": 5, "retries": 1}, Usage(), {"runtime": "codex"}),
        ({"max_calls": 5}, Usage(calls=2), {"max_calls": 3}),
        ({"max_calls": 5}, Usage(calls=9), {"max_calls": 0}),
        ({}, Usage(calls=2), {"max_calls": 8}),
        ({"max_cost": 0.3}, Usage(known_cost_usd=0.1), {"max_cost": 0.2}),
    ],
)
def test_a_subcommand_gets_what_is_left_of_the_budget(flags, spent, passed):
    assert flags_for_subcommand(Settings(max_calls=10), flags, spent) == passed


def test_a_subcommand_that_starts_agents_gets_their_flags():
    assert flags_for_agents({"retries": 1, "timeout": 5}) == {"retries": 1}
