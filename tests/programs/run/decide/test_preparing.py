"""Written checks, studies and splits."""

import pytest

from ouroboros.kernel.evaluation.verdicts import Baseline, Proof, WrittenCheck
from ouroboros.kernel.seed.model import Check
from ouroboros.kernel.tree.nodes import Placement, RejectedCheck
from ouroboros.programs.run.decide.preparation import baselined
from ouroboros.programs.run.decide.results import at_end
from ouroboros.programs.run.steps.contract import BaselineResult, BaselineStep
from support.simulation import REJECTION, Simulation, criteria, criterion, honest

GOOD = WrittenCheck(check=Check(command="1"), source="model", interface="Name it 1.")
BAD = RejectedCheck(draft="{}", problem="was itself broken: A bad import.")
PROOF = Proof(run_id="run_0", weakness="", judged=False)


@pytest.mark.parametrize(
    ("wanted", "baseline", "needs_agent", "needs_check"),
    [
        (criterion(1), Baseline(outcome="failed"), True, False),
        (criterion(1), Baseline(outcome="held"), True, False),
        (criterion(1), Baseline(outcome="held", proof=PROOF), False, False),
        (criterion(1, invariant=True), Baseline(outcome="held"), False, False),
        (criterion(1, invariant=True), Baseline(outcome="failed"), True, False),
        (criterion(1, None), Baseline(outcome="no_check"), True, True),
        (
            criterion(1, None, verify_exemption_reason="Taste"),
            Baseline(outcome="no_check"),
            True,
            False,
        ),
    ],
)
def test_what_a_baseline_calls_for(wanted, baseline, needs_agent, needs_check):
    run = Simulation(wanted, has_planner=True).run
    event = baselined(run, run.tree.nodes["1"], baseline)
    assert (event.needs_agent, event.needs_check) == (needs_agent, needs_check)


def test_a_denied_command_of_the_projects_pauses_the_run_once_for_the_same_settings():
    simulation = Simulation(criterion(1), mechanical={"test": "suite"})
    step = BaselineStep(criteria=["@test"], subject=simulation.run.tree.nodes["@test"])
    result = BaselineResult(baseline=Baseline(outcome="failed"), denial="x: Permission denied")

    first = at_end(simulation.run, step, result)
    simulation.record(*first.events)

    assert "x: Permission denied" in first.pause and "allow_read" in first.pause
    assert not at_end(simulation.resume().run, step, result).pause
    assert at_end(simulation.resume(allow_read="/elsewhere").run, step, result).pause


@pytest.mark.parametrize(
    ("drafts", "check", "note"),
    [
        ([GOOD], GOOD.check, ""),
        ([BAD, GOOD], GOOD.check, ""),
        ([BAD, BAD], None, "A written check was itself broken: A bad import."),
    ],
)
def test_the_model_has_two_tries_at_a_check(drafts, check, note):
    simulation = Simulation(criterion(1, None), has_planner=True, has_judge=True)
    answers = iter(drafts)
    simulation.write_check = lambda node: next(answers)

    node = simulation.finish().run.tree.nodes["1"]

    assert (node.check, node.note, simulation.statuses) == (check, note, ["passed"])
    told = [step.nodes[0].rejected_check for step in simulation.of_kind("write_checks")]
    assert told == [None, *drafts[:-1]]


def test_a_resume_without_a_model_does_without_the_checks_still_to_be_written():
    simulation = Simulation(criterion(1, None), has_planner=True)
    node = simulation.run.tree.nodes["1"]
    simulation.record(baselined(simulation.run, node, Baseline(outcome="no_check")))

    simulation.resume(has_planner=False)

    assert simulation.finish().statuses == ["unverified"]
    assert simulation.of_kind("write_checks") == []


def test_checks_are_written_in_batches_before_the_plan():
    simulation = Simulation(*(criterion(n, None) for n in range(11)), has_planner=True).finish()
    asked = [each for each in simulation.steps if each.kind in ("write_checks", "plan")]
    assert [(each.kind, len(each.criteria)) for each in asked] == [
        ("write_checks", 8),
        ("write_checks", 3),
        ("plan", 11),
    ]


def test_only_hard_or_failed_work_is_studied():
    simulation = Simulation(*criteria(3), has_planner=True)
    simulation.placements = {"1": Placement(complexity=0.9)}
    simulation.agent = lambda ids, tries, files: (
        files if (ids, tries) == (("2",), 1) else honest(ids, tries, files)
    )

    simulation.finish()

    assert [step.criteria for step in simulation.of_kind("define")] == [("1",), ("2",)]
    briefed = {(each.criteria[0], each.definition) for each in simulation.of_kind("attempt")}
    assert briefed == {("1", "The crux."), ("2", None), ("2", "The crux."), ("3", None)}


def splitting(*parts, **given):
    simulation = Simulation(criterion(1), has_planner=True, has_judge=True, **given)
    simulation.parts = parts
    return simulation


def test_children_that_pass_do_not_pass_their_parent():
    simulation = splitting(("The roof", []), ("The walls", []), retries=1)
    simulation.agent = lambda ids, tries, files: files | {f"other {ids[0]}": str(tries)}

    assert simulation.finish().statuses == ["failed"]
    assert [each.status for each in simulation.report.criteria[0].children] == ["passed"] * 2


@pytest.mark.parametrize(
    "parts",
    [
        [("A", [])],
        [("A", [])] * 6,
        [("A", [1]), ("B", [0])],
        [("A", [2]), ("B", [])],
        [("A", []), (" ", [])],
    ],
)
def test_an_improper_split_is_not_made(parts):
    simulation = splitting(*parts)
    simulation.agent = lambda ids, tries, files: files if tries == 1 else honest(ids, tries, files)

    assert simulation.finish().report.criteria[0].children == ()
    assert (len(simulation.of_kind("define")), simulation.statuses) == (1, ["passed"])


@pytest.mark.parametrize(
    ("given", "deepest"),
    [
        ({"max_decomposition_depth": 0}, "1"),
        ({"max_decomposition_depth": 1}, "1.1"),
        ({"seed": {"orchestrator": {"max_decomposition_depth": 1}}}, "1.1"),
        ({}, "1.1.1"),
    ],
)
def test_splitting_ends_at_its_depth(given, deepest):
    simulation = splitting(("One half", []), ("The other", [0]), retries=1, **given)
    simulation.agent = lambda ids, tries, files: files | {f"other {ids[0]}": str(tries)}
    simulation.judge = lambda id, files: REJECTION

    assert max(simulation.finish().calls, key=len) == deepest
