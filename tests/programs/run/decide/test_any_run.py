"""What holds of a run for any tree, any agent, any order of steps and any interruptions."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from ouroboros.kernel.tree.events import RunSteered
from ouroboros.kernel.tree.folding import fold
from ouroboros.kernel.tree.nodes import Placement
from ouroboros.programs.run.steps.contract import TaggedStep
from support.simulation import APPROVAL, REJECTION, Simulation, criterion

STEPS = TypeAdapter(TaggedStep)


@st.composite
def simulations(draw):
    """Its plan and its shared checks may contradict `depends_on` in any way."""
    ids = [str(number) for number in range(1, draw(st.integers(2, 7)))]
    chance = draw(st.randoms(use_true_random=True))
    wanted = [
        criterion(
            id,
            chance.choice([id, id, id, f"{id} !common", "1", None]),
            depends_on=chance.sample(ids[:index], min(index, chance.randrange(3))),
        )
        for index, id in enumerate(ids)
    ]
    simulation = Simulation(
        *wanted,
        jobs=draw(st.integers(1, 6)),
        retries=draw(st.integers(0, 2)),
        has_planner=draw(st.booleans()),
        has_judge=draw(st.booleans()),
    )
    simulation.placements = {
        id: Placement(group=chance.choice([None, None, "a", "b"]), after=[chance.choice(ids)])
        for id in ids
    }

    def agent(asked, tries, files):
        kept = {name: text for name, text in files.items() if chance.random() < 0.9}
        made = {name: str(chance.random()) for name in [*asked, "common"] if chance.random() < 0.7}
        return kept | made

    simulation.agent = agent
    simulation.judge = lambda id, files: chance.choice([APPROVAL, APPROVAL, REJECTION, None])
    simulation.parts = chance.choice([[], [], [("A", []), ("B", [0])]])
    simulation.pick = lambda active: chance.randrange(len(active))
    return simulation, chance


def assert_within_limits(simulation):
    run, active = simulation.run, simulation.active
    ids = [id for step in active for id in step.criteria]
    assert len(active) <= run.options.jobs and len(ids) == len(set(ids))
    assert [step.onto for step in active if step.kind == "merge"] in ([], [run.head])
    attempts = [step for step in active if step.kind == "attempt"]
    assert len(attempts) <= 1 or not any(step.alone for step in attempts)


@settings(max_examples=150)
@given(simulations())
def test_a_run_ends_within_its_limits_and_passes_only_what_holds_on_its_head(drawn):
    simulation, chance = drawn
    simulation.begin_steps()
    while simulation.active:
        assert_within_limits(simulation)
        if chance.random() < 0.03:
            simulation.resume()
        elif chance.random() < 0.03:
            simulation.record(RunSteered(text="Hint", criterion=chance.choice([None, "1"])))
        else:
            simulation.end_step()
        simulation.begin_steps()
    run = simulation.finish().run

    tops = [node for node in run.tree.nodes.values() if node.decides_the_run]
    assert {node.id for node in tops if node.stage == "open"} <= run.tree.blocked()
    assert {node.stage for node in tops} <= {"landed", "given_up", "open", "split"}
    for node, status in zip(tops, simulation.statuses, strict=True):
        if status == "passed":
            assert node.verdict.commit == run.head
            is_held = node.check and simulation._result(node.check, run.head).outcome == "held"
            assert is_held if node.check else node.judgement.approved
    assert (run.status == "completed") == (set(simulation.statuses) == {"passed"})


@settings(max_examples=25)
@given(simulations())
def test_events_and_steps_lose_nothing_as_json(drawn):
    simulation = drawn[0].finish()

    run = None
    for event in simulation.events:
        run = fold(run, type(event).from_json(json.loads(json.dumps(event.to_json()))))

    assert run == simulation.run
    for step in simulation.steps:
        assert STEPS.validate_json(step.model_dump_json()).to_json() == step.to_json()
