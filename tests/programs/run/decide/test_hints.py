"""A hint reaches an agent whenever it comes, and changes no check."""

import pytest

from ouroboros.kernel.tree.events import RunSteered
from support.simulation import Simulation, criteria, criterion, honest


def told(simulation):
    attempts = simulation.of_kind("attempt")
    return [" ".join(step.criteria) for step in attempts if step.situation.hints]


@pytest.mark.parametrize("steps_before", range(9))
@pytest.mark.parametrize("named", [None, "1", "2"])
def test_a_hint_reaches_an_agent_at_whatever_step_it_comes(named, steps_before):
    simulation = Simulation(*criteria(2), jobs=1, retries=0, has_judge=True)
    for _ in range(steps_before):
        simulation.begin_steps()
        simulation.end_step()
    simulation.begin_steps()

    simulation.record(RunSteered(text="Use tabs", criterion=named))

    assert simulation.finish().statuses == ["passed"] * 2
    assert told(simulation) == [named] if named else told(simulation)
    others = [step for step in simulation.steps if step.kind in ("check", "judge")]
    assert not any("Use tabs" in step.model_dump_json() for step in others)


def test_an_agent_at_work_gets_another_turn_on_top_of_it_and_uses_no_retry():
    simulation = Simulation(criterion(1), retries=0)
    simulation.agent = lambda ids, tries, files: honest([*ids, f"turn {tries}"], tries, files)
    while not simulation.calls:
        simulation.begin_steps()
        simulation.calls or simulation.end_step()

    simulation.record(RunSteered(text="Use tabs", criterion=None))

    assert set(simulation.finish().files) == {"1", "turn 1", "turn 2"}
    assert simulation.report.criteria[0].attempts == 1


def test_a_hint_that_cannot_be_followed_under_the_checks_is_no_pass():
    simulation = Simulation(*criteria(2), jobs=1, retries=0)
    simulation.agent = lambda ids, tries, files: honest(ids, tries, files) if tries == 1 else {}
    while len(simulation.calls) < 2:
        simulation.begin_steps()
        len(simulation.calls) == 2 or simulation.end_step()

    simulation.record(RunSteered(text="Delete it all", criterion="1"))

    assert simulation.finish().statuses == ["failed", "passed"]
