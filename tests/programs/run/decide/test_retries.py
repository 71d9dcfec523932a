"""What a retry starts from, and when no agent is called at all."""

import pytest

from ouroboros.kernel.evaluation.verdicts import CheckResult, WrittenCheck
from ouroboros.kernel.tree.nodes import Placement
from support.simulation import APPROVAL, REJECTION, Simulation, criteria, criterion, honest, idle


def halting(ids, tries, files):
    """It never meets a criterion, and leaves one more file each time."""
    return files | {f"try {tries}": "", "1": f"wrong {tries}"}


def built_on(simulation):
    return [step.earlier_work is not None for step in simulation.of_kind("attempt")]


def test_a_retry_starts_on_the_last_attempts_work_without_a_study():
    simulation = Simulation(criterion(1, "1=right"), has_planner=True)
    simulation.agent = lambda *given: halting(*given) | ({"1": "right"} if given[1] == 2 else {})

    assert simulation.finish().statuses == ["passed"]
    assert set(simulation.files) == {"1", "try 1", "try 2"}
    assert not simulation.of_kind("discover")


def test_a_study_before_the_last_retry_is_given_the_failed_work():
    simulation = Simulation(criterion(1, "1=right"), has_planner=True)
    simulation.agent = halting

    (discover,) = simulation.finish().of_kind("discover")

    assert "try 2" in simulation.commits[discover.failed_work.commit]
    assert discover.situation.setbacks[0][1] == "wrong 2"


@pytest.mark.parametrize(
    ("result", "builds"),
    [
        ({"outcome": "failed"}, True),
        ({"outcome": "undecided", "timed_out": True}, True),
        ({"outcome": "failed", "evades_tests": True}, False),
        ({"outcome": "undecided", "setup_failed": True}, False),
    ],
)
def test_work_that_was_itself_the_trouble_is_not_built_on(result, builds):
    simulation = Simulation(criterion(1), retries=1)
    simulation.luck = lambda step: CheckResult(**result)
    assert built_on(simulation.finish()) == [False, builds]


@pytest.mark.parametrize("is_vetoed", [False, True])
def test_rejected_work_is_built_on_unless_it_games_its_check(is_vetoed):
    simulation = Simulation(criterion(1, None), retries=1, has_judge=True)
    simulation.judge = lambda id, files: REJECTION | {"is_vetoed": is_vetoed}
    assert built_on(simulation.finish()) == [False, not is_vetoed]


def test_the_same_failure_twice_brings_a_clean_start():
    simulation = Simulation(criterion(1))
    simulation.agent = lambda ids, tries, files: files | {f"try {tries}": ""}
    assert built_on(simulation.finish()) == [False, True, False]


def test_a_group_is_retried_once_as_a_whole_on_its_own_work():
    simulation = Simulation(*criteria(4), has_planner=True)
    simulation.placements = dict.fromkeys("1234", Placement(group="a"))
    simulation.agent = lambda ids, tries, files: honest("123" if tries == 1 else "4", tries, files)

    assert simulation.finish().statuses == ["passed"] * 4
    assert simulation.calls == ["1 2 3 4"] * 2
    retry = simulation.of_kind("attempt")[1]
    assert [each.has_held for each in retry.situation.criteria] == [True, True, True, False]


def test_no_member_of_a_group_builds_on_its_dead_end():
    simulation = Simulation(*criteria(2), has_planner=True, jobs=1)
    simulation.placements = dict.fromkeys("12", Placement(group="a"))
    simulation.agent = lambda ids, tries, files: honest(
        [*ids, *["cheat"] * (len(ids) > 1)], tries, files
    )
    evasion = CheckResult(outcome="failed", evades_tests=True)
    simulation.luck = lambda step: evasion if (step.subject.id, step.occasion) == ("1", 1) else None

    assert simulation.finish().statuses == ["passed"] * 2
    assert set(simulation.files) == {"1", "2"}


def test_a_blocked_agent_pauses_the_run_passes_nothing_and_uses_no_retry():
    simulation = Simulation(criterion(1), retries=0)
    simulation.blocked = "There is no database."

    report = simulation.finish().report
    assert (report.status, simulation.statuses) == ("paused", ["pending"])
    assert "There is no database." in report.reason
    assert simulation.resume().finish().statuses == ["pending"]

    simulation.blocked, simulation.agent = "", idle
    assert simulation.resume().finish().statuses == ["passed"]
    assert simulation.of_kind("attempt")[-1].situation.blocked == "There is no database."


@pytest.mark.parametrize(("is_mended", "calls"), [(True, 1), (False, 2)])
def test_a_resume_tries_the_check_on_the_failed_work_first(is_mended, calls):
    simulation = Simulation(criterion(1), retries=0)
    simulation.luck = lambda step: CheckResult(outcome="failed")
    assert simulation.finish().statuses == ["failed"]

    if is_mended:
        simulation.luck = lambda step: None

    assert simulation.resume().finish().statuses == ["passed" if is_mended else "failed"]
    assert len(simulation.calls) == calls


def test_a_resume_calls_no_agent_for_what_other_work_has_met():
    simulation = Simulation(*criteria(2), jobs=1)
    simulation.agent = lambda ids, tries, files: honest("12", tries, files)
    while len(simulation.calls) < 2:
        simulation.begin_steps()
        if len(simulation.calls) < 2:
            simulation.end_step()

    assert simulation.resume().finish().statuses == ["passed"] * 2
    assert len(simulation.calls) == 2


def test_a_resume_does_not_take_rejected_work_for_mended():
    simulation = Simulation(criterion(1, None), retries=0, has_judge=True)
    simulation.judge = lambda id, files: REJECTION
    assert simulation.finish().resume().finish().calls == ["1", "1"]


@pytest.mark.parametrize(
    ("check", "answer", "calls"),
    [("1", APPROVAL, []), ("1", REJECTION, ["1"]), ("1", None, ["1"]), (None, APPROVAL, [])],
)
def test_what_seems_met_already_goes_to_the_judge_first(check, answer, calls):
    simulation = Simulation(criterion(1, check), files={"1": ""}, has_judge=True, has_planner=True)
    simulation.write_check = lambda node: WrittenCheck(check=None, source="model", seems_met=True)
    simulation.judge = lambda id, files: APPROVAL if files["1"] else answer

    assert simulation.finish().statuses == ["passed"]
    assert simulation.calls == calls
    assert simulation.of_kind("judge")[0].as_it_stands


def test_what_was_met_is_judged_again_after_other_work():
    simulation = Simulation(*criteria(2), files={"1": "good"}, has_judge=True, retries=0)
    simulation.agent = lambda ids, tries, files: files | {"2": "done", "1": "spoilt"}
    simulation.judge = lambda id, files: REJECTION if files[id] == "spoilt" else APPROVAL
    assert simulation.finish().statuses == ["failed", "passed"]


@pytest.mark.parametrize(
    ("others", "plans"),
    [
        ([criterion(2, "kept", invariant=True)], 0),
        ([criterion(2, "1", invariant=True)], 0),
        ([criterion(2, "1")], 0),
        ([criterion(2)], 1),
    ],
)
def test_one_piece_of_work_needs_no_plan(others, plans):
    simulation = Simulation(criterion(1), *others, files={"kept": ""}, has_planner=True)
    assert len(simulation.finish().of_kind("plan")) == plans


@pytest.mark.parametrize(
    ("failing", "wanted", "seed", "stops"),
    [
        (["t.py::a"], {}, {}, False),
        (["t.py::a", "u.py::b"], {}, {}, True),
        (["u.py::b"], {}, {"may_change": ["u.py"]}, False),
        (["u.py::test_b[3]"], {"description": "Mend test_b."}, {}, False),
        (["tests/u.py::b"], {"description": "All in tests/u.py passes"}, {}, False),
        (["tests.u.Case.b"], {"description": "All in tests/u.py passes"}, {}, False),
        (["u.py"], {"description": "It reads setup.py and py files"}, {}, True),
        ([], {}, {}, True),
        ([], {"expected_artifacts": ["suite"]}, {}, False),
        ([], {"verify_command": "suite"}, {}, False),
    ],
)
def test_a_broken_invariant_stops_the_run_unless_the_work_may_mend_it(failing, wanted, seed, stops):
    simulation = Simulation(
        criterion(1, **wanted), criterion(2, "suite", invariant=True), seed=seed
    )
    simulation.failing_tests = {"1": ["t.py::a"], "2": failing}

    simulation.finish()

    assert (bool(simulation.pauses), not simulation.calls) == (stops, stops)
    assert simulation.resume().finish().calls
