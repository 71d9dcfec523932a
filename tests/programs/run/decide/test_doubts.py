"""Luck, answers that an agent has seen, and checks that a model got wrong."""

import pytest

from ouroboros.kernel.evaluation.verdicts import CheckResult, WrittenCheck
from ouroboros.kernel.seed.model import Check
from support.simulation import Simulation, criteria, criterion, idle


def checks_of(simulation, id):
    return [step for step in simulation.of_kind("check") if step.subject.id == id]


def test_a_pass_rests_on_two_runs_and_a_merge_counts_as_one():
    alone, several = Simulation(criterion(1)).finish(), Simulation(*criteria(3)).finish()

    assert [step.again for step in checks_of(alone, "1")] == [False, True]
    assert not any(step.again for step in several.of_kind("check"))
    assert min(len(checks_of(several, id)) for id in "123") == 2


def test_a_check_that_held_once_by_luck_does_not_pass():
    simulation = Simulation(criterion(1), retries=0)
    simulation.agent = lambda ids, tries, files: {"notes": str(tries)}
    lucky = [CheckResult(outcome="held")]
    simulation.luck = lambda step: lucky and lucky.pop()

    assert (simulation.finish().statuses, simulation.run.status) == (["failed"], "failed")


def test_a_resume_runs_every_check_again():
    simulation = Simulation(*criteria(2), jobs=1, retries=0)
    simulation.agent = lambda ids, tries, files: files | {"1": "done"}
    before = len(checks_of(simulation.finish(), "1"))

    assert len(checks_of(simulation.resume().finish(), "1")) == before + 1


@pytest.mark.parametrize(
    ("wanted", "shown", "revealed", "within_reach"),
    [
        ({"output_assertion": "1234"}, "it lacks `1234`", True, ()),
        ({"output_assertion": "1234", "description": "Prints 1234"}, "it lacks `1234`", False, ()),
        ({"output_assertion": "1234"}, "it exited with 1", False, ()),
        ({"check": "f(7) == 5040 and g() == 'seven'"}, "0 != 5040", False, ("5040",)),
        ({"check": "g() == 'seven'"}, "'' != 'seven'", False, ("seven",)),
    ],
)
def test_what_a_retry_shows_of_the_answer_is_recorded(wanted, shown, revealed, within_reach):
    simulation = Simulation(criterion(1, **wanted), retries=1)
    simulation.luck = lambda step: CheckResult(outcome="failed", output=shown)

    first, second, *_ = checks_of(simulation.finish(), "1")

    assert (first.subject.revealed, first.subject.within_reach) == (False, ())
    assert (second.subject.revealed, second.subject.within_reach) == (revealed, within_reach)


@pytest.mark.parametrize(
    ("dispute", "is_wrong", "attempts", "status"),
    [
        ("", True, 3, "passed"),
        ("It wants 5.", True, 2, "passed"),
        ("It is hard.", False, 3, "failed"),
    ],
)
def test_a_written_check_is_reviewed_once(dispute, is_wrong, attempts, status):
    simulation = Simulation(criterion(1, None), has_planner=True)
    commands = iter(["wrong", "1"])
    simulation.write_check = lambda node: WrittenCheck(
        check=Check(command=next(commands)), source="model"
    )
    simulation.dispute, simulation.is_check_wrong = dispute, is_wrong

    [report] = simulation.finish().report.criteria

    assert (report.status, report.attempts) == (status, attempts)
    assert len(simulation.of_kind("review_check")) == 1
    assert ("An earlier check, `wrong`, was found wrong" in report.evidence) == is_wrong


def test_a_seeds_own_check_is_never_reviewed():
    simulation = Simulation(criterion(1), has_planner=True)
    simulation.agent, simulation.dispute, simulation.is_check_wrong = idle, "It is wrong.", True

    assert (simulation.finish().statuses, simulation.of_kind("review_check")) == (["failed"], [])
