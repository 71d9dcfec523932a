"""What holds of the scheduler for any tree, and of a run for any prefix of its history."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ouroboros.kernel.evaluation.verdicts import Baseline
from ouroboros.kernel.seed.model import Check, Criterion
from ouroboros.kernel.tree.nodes import ACTree, Node, Placement
from ouroboros.kernel.tree.run import Options
from ouroboros.programs.run.decide.schedule import next_assignment
from support.runs import HONEST, numbered, statuses


@st.composite
def trees(draw):
    """Its plan and its shared checks may contradict `depends_on` in any way."""
    ids = [str(number) for number in range(draw(st.integers(1, 7)))]
    nodes = []
    for index, id in enumerate(ids):
        needs = draw(st.sets(st.sampled_from(ids[:index]), max_size=2)) if index else ()
        after = draw(st.sets(st.sampled_from(ids), max_size=1))
        placement = Placement(
            group=draw(st.sampled_from([None, None, "a", "b"])), after=tuple(after)
        )
        check = Check(verify_command=draw(st.sampled_from([f"own {id}", "shared"])))
        criterion = Criterion(id=id, description=id, depends_on=tuple(sorted(needs)))
        baseline = Baseline(outcome="failed")
        nodes.append(Node(criterion=criterion, check=check, placement=placement, baseline=baseline))
    return ACTree(goal="g", nodes={}, order=()).grown(nodes)


def after_attempt(node, outcome, retries):
    if outcome == "conflict":
        return node.but(stage="open", conflicted=True)
    if outcome == "pass":
        return node.but(stage="landed", conflicted=False)
    stage = "given_up" if node.failures >= retries else "open"
    return node.but(stage=stage, failures=node.failures + 1, conflicted=False)


@given(trees(), st.integers(1, 4), st.integers(0, 2), st.randoms())
def test_the_scheduler_keeps_order_and_limits_and_settles_all_that_it_can(
    tree, jobs, retries, chance
):
    options = Options(
        runtime="command",
        jobs=jobs,
        retries=retries,
        flags={},
        apply=True,
        in_place=False,
        consensus=False,
    )
    active = []
    for _ in range(2 * len(tree.nodes) * (retries + 1) + 1):
        while found := next_assignment(tree, active, options):
            needed = {id for each in found.criteria for id in tree.nodes[each].criterion.depends_on}
            assert all(tree.nodes[id].stage == "landed" for id in needed - set(found.criteria))
            assert all(tree.nodes[id].stage == "open" for id in found.criteria)
            active.append(found)
            assert len(active) <= (1 if any(each.alone for each in active) else jobs)
            tree = tree.changed(found.criteria, lambda node: node.but(stage="working"))
        if not active:
            break
        ended = active.pop(chance.randrange(len(active)))
        outcome = chance.choice(["pass", "pass", "fail", *([] if ended.alone else ["conflict"])])
        tree = tree.changed(ended.criteria, lambda node, o=outcome: after_attempt(node, o, retries))

    assert active == []
    assert {id for id, node in tree.nodes.items() if node.stage == "open"} == tree.blocked()


@pytest.mark.stress
def test_every_prefix_of_a_history_resumes_to_the_same_result(bench):
    first, second, third = numbered(3)
    bench.seed(first, second | {"depends_on": ["1"]}, third)
    bench.agent(f'[ "$ID" = 3 ] && exit; {HONEST}')
    home, saved = bench.ooo.home, bench.notes / "home"

    def outcome(report):
        [repository] = home.glob("runs/*/**/HEAD")
        tree = bench.git("rev-parse", f"{report['commit']}^{{tree}}", cwd=repository.parent)
        return statuses(report), tree

    whole = outcome(bench.run("--retries", "0", code=1))
    count = len(bench.ooo("events", "--json").json)
    shutil.copytree(home, saved)
    for kept in range(1, count):
        shutil.rmtree(home)
        shutil.copytree(saved, home)
        with closing(sqlite3.connect(home / "events.db")) as database, database:
            for table in ("events", "checkpoints"):
                database.execute(
                    f"DELETE FROM {table} WHERE aggregate_type = 'run' AND sequence > ?", (kept,)
                )

        assert outcome(bench.resume(code=1)) == whole, kept

    assert (whole[0], count > 10) == (["passed", "passed", "failed"], True)
