"""Work that lands in batches: how many checks that takes, and who is sent back."""

import random

import pytest

from support.simulation import Simulation, criteria, criterion, honest


def at_once(*wanted, **given):
    """Every agent ends, and has its own check run, before any merge does."""
    simulation = Simulation(*wanted, jobs=len(wanted), **given)
    simulation.pick = lambda active: next((n for n, s in enumerate(active) if s.kind != "merge"), 0)
    return simulation


def littering(*culprits):
    """Their first attempts leave a file that is harmless until 1 has landed."""

    def agent(ids, tries, files):
        return honest(ids, tries, files) | ({f"x{ids[0]}": ""} if is_bad(ids, tries) else {})

    def is_bad(ids, tries):
        return ids[0] in culprits and tries == 1

    return agent


def spoilt_by(count, culprits, **given):
    """On a tree with the work of 1 and a culprit's litter, every check fails."""
    simulation = at_once(*criteria(count), **given)
    simulation.agent, result = littering(*culprits), simulation._result

    def spoilt(check, commit):
        files = simulation.commits[commit]
        is_spoilt = "1" in files and any(name.startswith("x") for name in files)
        return result(check, "0" if is_spoilt else commit)

    simulation._result = spoilt
    return simulation


def sent_back(simulation):
    return sorted(id for each in simulation.payloads("attempt.conflicted") for id in each.verdicts)


def test_a_lone_criterion_is_neither_queued_nor_merged():
    simulation = Simulation(criterion(1)).finish()

    assert [step.kind for step in simulation.steps] == ["baseline", "attempt", "check", "check"]
    assert not simulation.payloads("attempt.queued")


def test_a_batch_does_not_wait_for_an_agent():
    simulation = Simulation(*criteria(3), jobs=3)
    simulation.pick = lambda active: next(
        (n for n, s in enumerate(active) if (s.kind, s.criteria) != ("attempt", ("3",))), 0
    )

    types = [event.TYPE for event in simulation.finish().events if event.TYPE.startswith("attempt")]

    last_agent = len(types) - types[::-1].index("attempt.finished")
    assert types[:last_agent].count("attempt.landed") == 2


@pytest.mark.parametrize("count", [10, 100])
def test_checks_grow_with_the_criteria_and_merges_and_guards_do_not(count):
    simulation = at_once(*criteria(count), mechanical={"test": "suite"}, files={"suite": ""})

    assert simulation.finish().run.status == "completed"
    checked = [step.subject.id for step in simulation.of_kind("check")]
    # By itself, and in its batch. For the last batch, that is the final tree.
    assert (len(checked), checked.count("@test")) == (2 * count + 2, 1)
    assert [len(step.parts) for step in simulation.of_kind("merge")] == [1, count - 2]


def test_each_attempt_of_a_batch_lands_as_a_commit_of_its_own():
    simulation = at_once(*criteria(6)).finish()

    heads = [each.head for each in simulation.payloads("attempt.landed")]
    assert [len(simulation.commits[head]) for head in heads] == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize("count", [16, 64])
@pytest.mark.parametrize(
    "culprits",
    [
        slice(2, 3),
        slice(9, 10),
        slice(-1, None),
        slice(3, None, 7),
        slice(1, None, 2),
        slice(1, None),
    ],
    ids=["first", "middle", "last", "some", "every other", "all"],
)
def test_halving_sends_back_the_causes_alone_at_a_cost_that_grows_with_the_criteria(
    count, culprits
):
    culprits = [str(number) for number in range(1, count + 1)][culprits]
    simulation = spoilt_by(count, culprits, retries=0).finish()

    assert (simulation.run.status, sent_back(simulation)) == ("completed", sorted(culprits))
    assert len(simulation.calls) == count + len(culprits)
    assert len(simulation.of_kind("check")) <= 7 * count
    assert sum(len(step.parts) for step in simulation.of_kind("merge")) <= 4 * count


@pytest.mark.parametrize("seed", range(10))
def test_no_order_of_steps_and_no_resume_sends_back_another(seed):
    chance = random.Random(seed)
    culprits = chance.sample([str(number) for number in range(2, 13)], 3)
    simulation = spoilt_by(12, culprits, retries=0)
    while not simulation.payloads("attempt.landed"):
        simulation.begin_steps()
        simulation.end_step()
    simulation.pick = lambda active: chance.randrange(len(active))
    for _ in range(chance.randrange(40)):
        simulation.begin_steps()
        simulation.end_step()

    simulation.resume().finish()

    assert (simulation.run.status, sent_back(simulation)) == ("completed", sorted(culprits))


def test_work_that_a_later_part_of_its_batch_breaks_lands_and_is_reopened():
    wanted = [criterion(n, "3 !x6" if n == 3 else "") for n in range(1, 7)]
    simulation = at_once(*wanted, retries=0)
    simulation.agent = lambda ids, tries, files: littering("6")(
        ids, tries, {name: text for name, text in files.items() if name != "x6"}
    )

    assert (simulation.finish().run.status, sent_back(simulation)) == ("completed", [])
    [reopened] = simulation.payloads("criterion.reopened")
    assert reopened.verdicts["3"].evidence.startswith("Later work broke it")


def test_a_clash_with_work_that_never_lands_is_no_conflict():
    simulation = spoilt_by(4, ["3"])
    litter = simulation.agent
    simulation.agent = lambda ids, tries, files: (
        litter(ids, tries, files) | ({"shared": ids[0]} if ids[0] in "34" else {})
    )

    assert (simulation.finish().run.status, sent_back(simulation)) == ("completed", ["3"])


def test_a_judge_is_not_paid_again_for_a_batch_that_failed():
    def judgements(culprits):
        simulation = spoilt_by(8, culprits, has_judge=True).finish()
        return [step.criteria for step in simulation.of_kind("judge")]

    assert sorted(judgements(["4"])) == sorted(judgements([]))
