"""The steps of examples/ci/seed.yml, on a local repository that is merged as GitHub merges."""

import json

import pytest

from support.ci_recipe import run_steps
from support.runs import HONEST, numbered

SEED = ".ouroboros/seeds/one.json"
TEST = """import pathlib, unittest
class Test(unittest.TestCase):
    def test_value(self):
        self.assertEqual(pathlib.Path("value").read_text(), "old")
"""
PROJECT = {
    "value": "old",
    "test_value.py": TEST,
    ".ouroboros/mechanical.toml": 'test = "python3 -m unittest -q"\n',
}
CHANGED_TEST = {"1.txt": "1\n", "value": "new", "test_value.py": TEST.replace("old", "new")}


def seed(criterion=None, **more):
    criteria = [criterion] if criterion else numbered(1)
    return {SEED: json.dumps({"goal": "Write it", "acceptance_criteria": criteria, **more})}


EASIER = seed({"description": "Easier", "verify_command": "test -e easy"})
WITH_LEAVE = seed(may_change=["test_value.py"])


@pytest.mark.parametrize(
    ("base", "change", "passes", "said"),
    [
        ({}, seed() | {"1.txt": "1\n"}, True, "A new Seed"),
        ({}, {"1.txt": "1\n"}, False, "No Seed"),
        (seed(), EASIER | {"easy": "x"}, False, "**failed** 1: File 1 holds 1"),
        ({}, WITH_LEAVE | CHANGED_TEST, False, "**failed** `@test"),
        (WITH_LEAVE, EASIER | CHANGED_TEST, True, "A Seed of the base"),
    ],
    ids=["good", "no Seed", "weakened Seed", "own leave", "the base's leave"],
)
def test_the_base_makes_the_rules(bench, base, change, passes, said):
    bench.commit(PROJECT | base, "--initial-branch=main")
    bench.git("checkout", "-qb", "work")
    bench.commit(change)

    has_passed, summary = run_steps(bench)

    assert has_passed == passes and said in summary, summary


def test_a_commit_of_ours_names_its_seed(bench):
    bench.commit(seed(), "--initial-branch=main")
    bench.git("checkout", "-qb", "work")
    bench.git("config", "user.name", "Ada")
    bench.git("config", "user.email", "ada@example.org")
    bench.agent(HONEST)
    bench.ooo("run", SEED)
    bench.ooo("commit")

    has_passed, summary = run_steps(bench)

    assert has_passed and "**Approved:** 1 of 1 passed" in summary
