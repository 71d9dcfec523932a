"""Which criteria are attempted, when, and how their work lands."""

import pytest

from ouroboros.programs.run.steps.plan import Plan, placements
from support.runs import step
from support.simulation import Simulation, criteria, criterion, honest, idle


def only_for(*wanted):
    return lambda ids, tries, files: honest([id for id in ids if id in wanted], tries, files)


def without(files, name):
    return {each: text for each, text in files.items() if each != name}


def test_one_skipped_criterion_of_ten_uses_its_retries_and_fails_the_run():
    simulation = Simulation(*criteria(10))
    simulation.agent = only_for(*"12345689", "10")

    simulation.finish()

    assert simulation.statuses == ["passed"] * 6 + ["failed"] + ["passed"] * 3
    assert [each.attempts for each in simulation.report.criteria] == [1] * 6 + [3] + [1] * 3
    assert (simulation.calls[-1], simulation.run.status) == ("7", "failed")


def test_what_depends_on_a_failure_is_blocked():
    chain = criterion(1), criterion(2, depends_on=["1"]), criterion(3, depends_on=["2"])
    simulation = Simulation(*chain, retries=1)
    simulation.agent = idle

    assert simulation.finish().statuses == ["failed", "blocked", "blocked"]
    assert simulation.calls == ["1", "1"]


def test_an_attempt_starts_as_soon_as_its_dependencies_have_landed():
    simulation = Simulation(*criteria(2), criterion(3, depends_on=["2"]), retries=0)
    # The first attempt outlasts all else.
    simulation.pick = lambda active: -1

    assert simulation.finish().statuses == ["passed"] * 3
    assert [list(each.verdicts) for each in simulation.payloads("attempt.landed")] == [
        ["2"],
        ["3"],
        ["1"],
    ]
    assert "2" in simulation.commits[simulation.of_kind("attempt")[2].commit]


def test_criteria_with_the_same_check_form_one_attempt():
    simulation = Simulation(criterion(1), criterion(2), criterion(3, "1")).finish()
    assert simulation.calls == ["1 3", "2"]


def test_a_last_retry_waits_for_the_work_of_the_others():
    simulation = Simulation(*criteria(3), jobs=1)
    simulation.agent = lambda ids, tries, files: (
        files if ids == ("1",) and "3" not in files else honest(ids, tries, files)
    )

    assert simulation.finish().calls == ["1", "1", "2", "3", "1"]
    assert simulation.run.status == "completed"


def test_a_criterion_that_other_work_has_met_passes_and_unblocks():
    simulation = Simulation(*criteria(2), criterion(3, depends_on=["1"]), jobs=1, retries=0)
    does = {"1": (), "2": ("1", "2"), "3": ("3",)}
    simulation.agent = lambda ids, tries, files: honest(does[ids[0]], tries, files)

    assert simulation.finish().statuses == ["passed"] * 3


def test_any_number_of_conflicts_cost_one_attempt_each_at_most():
    simulation = Simulation(*(criterion(n, f"shared={n}") for n in range(1, 7)), jobs=6, retries=0)
    simulation.agent = lambda ids, tries, files: {"shared": files.get("shared", "") + ids[0]}

    simulation.finish()

    assert (sorted(simulation.files["shared"]), simulation.run.status) == ([*"123456"], "completed")
    assert max(each.attempts for each in simulation.report.criteria) == 2


def test_work_whose_check_fails_once_merged_is_done_again():
    simulation = Simulation(criterion(1), criterion(2, "old=kept"), files={"old": ""}, retries=0)
    simulation.agent = lambda ids, tries, files: (
        honest(ids, tries, files) if ids == ("1",) else files | {"old": "kept"}
    )
    merge = simulation._merge

    def spoiling(step):
        result = merge(step)
        simulation.commits[result.commits[2]]["old"] = "spoilt"
        return result

    simulation._merge = spoiling

    assert simulation.finish().calls == ["1", "2", "2"]
    [(feedback, output)] = simulation.of_kind("attempt")[-1].situation.setbacks
    assert (feedback.startswith("Merged with work that landed first"), output) == (True, "spoilt")
    assert simulation.statuses == ["passed"] * 2


def test_a_later_criterion_that_breaks_an_earlier_one_is_caught_and_mended():
    simulation = Simulation(*criteria(2), jobs=1, retries=0)
    simulation.agent = lambda ids, tries, files: honest(ids, tries, without(files, "1"))

    assert simulation.finish().statuses == ["passed"] * 2
    assert (simulation.calls, set(simulation.files)) == (["1", "2", "1"], {"1", "2"})


def test_criteria_that_keep_breaking_each_other_end_in_failure():
    simulation = Simulation(criterion(1, "shared=1"), criterion(2, "shared=2"), jobs=1)
    simulation.agent = lambda ids, tries, files: {"shared": ids[0]}

    assert simulation.finish().statuses == ["failed", "passed"]
    assert "Later work broke it" in simulation.report.criteria[0].evidence
    assert (len(simulation.calls), simulation.run.status) == (6, "failed")


@pytest.mark.parametrize(("breaks_it", "calls"), [(False, ["1"]), (True, ["1", "2"])])
def test_an_invariant_needs_no_agent_until_it_breaks(breaks_it, calls):
    simulation = Simulation(criterion(1), criterion(2, invariant=True), files={"2": "kept"})
    if breaks_it:
        simulation.agent = lambda ids, tries, files: honest(ids, tries, without(files, "2"))

    assert (simulation.finish().statuses, simulation.calls) == (["passed"] * 2, calls)


@pytest.mark.parametrize(
    ("before", "after", "status", "calls"),
    [
        ({"suite": ""}, {"suite": ""}, "passed", ["1"]),
        ({}, {}, "preexisting", ["1"]),
        ({"suite": ""}, {}, "failed", ["1", "@test"]),
    ],
)
def test_the_projects_own_command_guards_the_run(before, after, status, calls):
    simulation = Simulation(criterion(1), mechanical={"test": "suite"}, files=before, retries=0)
    simulation.agent = lambda ids, tries, files: after | {"1": "done"}

    assert (simulation.finish().statuses, simulation.calls) == (["passed", status], calls)
    assert simulation.run.status == ("failed" if status == "failed" else "completed")


def planned(*wanted, steps, **given):
    simulation = Simulation(*wanted, has_planner=True, **given)
    simulation.placements = placements(Plan(steps=steps), [each["id"] for each in wanted])
    return simulation


@pytest.mark.parametrize(
    "steps",
    [[step("1", after=["2"]), step("2", after=["1"]), step("9")], [step("1", after=["2"])], []],
)
def test_a_senseless_plan_loses_no_criterion_and_overrules_no_dependency(steps):
    simulation = planned(criterion(1), criterion(2, depends_on=["1"]), steps=steps).finish()
    assert (simulation.statuses, simulation.calls) == (["passed"] * 2, ["1", "2"])


def test_a_group_that_fails_twice_is_parted_and_only_the_failure_uses_retries():
    simulation = planned(*criteria(2), steps=[step("1", "2")])
    simulation.agent = lambda ids, tries, files: honest(ids[:1], tries, files)

    assert simulation.finish().statuses == ["passed"] * 2
    assert sorted(simulation.calls) == ["1", "1 2", "1 2", "2"]
    assert [node.failures for node in simulation.run.tree.nodes.values()] == [0, 2]


def test_the_plan_picks_the_terms_that_an_attempt_is_told():
    fields = [{"name": "invoice"}, {"name": "courier"}]
    steps = [step("1", terms=["invoice"]), step("2", terms=["courier"])]
    simulation = planned(*criteria(2), steps=steps, seed={"ontology_schema": {"fields": fields}})

    attempts = simulation.finish().of_kind("attempt")

    assert [[term.name for term in each.situation.terms] for each in attempts] == [
        ["invoice"],
        ["courier"],
    ]


@pytest.mark.parametrize(
    ("count", "has_planner", "plans"), [(2, True, 1), (1, True, 0), (2, False, 0)]
)
def test_a_plan_needs_a_model_and_two_criteria(count, has_planner, plans):
    simulation = Simulation(*criteria(count), has_planner=has_planner).finish()
    assert len(simulation.of_kind("plan")) == plans


def test_only_the_first_retry_continues_the_agents_session():
    simulation = Simulation(criterion(1))
    simulation.agent = idle

    attempts = simulation.finish().of_kind("attempt")

    assert [each.resume and each.resume.session for each in attempts] == [None, "session 1", None]


def test_a_failed_run_that_is_resumed_tries_again_only_what_failed():
    simulation = Simulation(*criteria(2), retries=0)
    simulation.agent = only_for("1")
    simulation.finish().agent = honest

    assert simulation.resume().finish().statuses == ["passed"] * 2
    assert simulation.calls == ["1", "2", "2"]
