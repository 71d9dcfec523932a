"""When a judge is asked, and what its answer does to a run."""

import pytest

from support.simulation import APPROVAL, REJECTION, Simulation, criteria, criterion, honest

PROSE = criterion(1, None)


def judged(simulation):
    return [step.findings.subject.id for step in simulation.of_kind("judge")]


@pytest.mark.parametrize(
    ("wanted", "answer", "status"),
    [
        (PROSE, APPROVAL, "passed"),
        (PROSE, REJECTION, "failed"),
        (PROSE, None, "unverified"),
        (criterion(1), APPROVAL, "passed"),
        (criterion(1), REJECTION, "failed"),
        (criterion(1), None, "passed"),
    ],
)
def test_what_a_judges_answer_comes_to(wanted, answer, status):
    simulation = Simulation(wanted, has_judge=True, retries=0)
    simulation.judge = lambda id, files: answer
    assert simulation.finish().statuses == [status]


def test_no_judge_is_asked_where_a_check_fails():
    simulation = Simulation(*criteria(2), has_judge=True, retries=0)
    simulation.agent = lambda ids, tries, files: files | {"1": "done"}

    assert (simulation.finish().statuses, judged(simulation)) == (["passed", "failed"], ["1"])


def test_no_judge_reads_a_final_tree_on_which_a_check_fails():
    simulation = Simulation(*criteria(2), has_judge=True, jobs=1)
    simulation.agent = lambda ids, tries, files: honest(ids, tries, {} if tries == 1 else files)

    simulation.finish()

    assert simulation.calls == ["1", "2", "1"]
    assert {step.findings.commit for step in simulation.of_kind("judge")} == {simulation.run.head}


def test_without_a_judge_checks_still_decide():
    simulation = Simulation(PROSE, criterion(2), criterion(3), retries=0)
    simulation.agent = lambda ids, tries, files: files | {"2": "done"}

    assert simulation.finish().statuses == ["unverified", "passed", "failed"]
    assert judged(simulation) == []


def test_a_crash_matters_only_where_no_check_speaks_for_the_work():
    simulation = Simulation(PROSE, criterion(2), retries=0)
    simulation.fault = "it exited with 9"

    assert simulation.finish().statuses == ["failed", "passed"]
    assert "The agent did not finish: it exited with 9" in simulation.report.criteria[0].evidence


def test_an_unverified_run_that_is_resumed_with_a_judge_calls_no_agent():
    simulation = Simulation(PROSE).finish()
    assert simulation.resume(has_judge=True).finish().statuses == ["passed"]
    assert simulation.calls == ["1"]


def test_a_judgement_that_was_paid_for_outlasts_an_interruption():
    simulation = Simulation(PROSE, has_judge=True)
    while not simulation.payloads("judge.answered"):
        simulation.begin_steps()
        simulation.end_step()

    assert simulation.resume().finish().statuses == ["passed"]
    assert judged(simulation) == ["1"]


def test_an_approval_does_not_outlive_a_change_to_any_file():
    simulation = Simulation(PROSE, criterion(2), has_judge=True, jobs=1)
    simulation.agent = lambda ids, tries, files: honest(ids, tries, files) | {"helper": ids[0]}
    simulation.judge = lambda id, files: (
        REJECTION if (id, files["helper"]) == ("1", "2") else APPROVAL
    )

    assert simulation.finish().statuses == ["passed"] * 2
    assert simulation.calls == ["1", "2", "1"]


def test_the_judge_is_told_how_the_projects_own_commands_stand():
    given = {"mechanical": {"test": "suite"}, "files": {"suite": ""}}
    [step] = Simulation(criterion(1), has_judge=True, **given).finish().of_kind("judge")
    assert "`suite` holds" in step.findings.guards[0]
