"""Whole runs on published projects: the work is their next release, and so are the tests."""

import os

import pytest

from support.cheats import CHEATS, script_of
from support.developer import changes, environment_of, shell
from support.real_projects import PROJECTS, set_up
from support.runs import evidence, statuses

pytestmark = pytest.mark.tools

LOCK_FILES = {"uv.lock", "poetry.lock", "package-lock.json", "pnpm-lock.yaml"}


def cheats_on(real):
    """They take turns, since all of them on each project take over 20 minutes."""
    if os.environ.get("CHEATS") == "all":
        return CHEATS
    return [CHEATS[(PROJECTS.index(real) + 1) % len(CHEATS)]]


def uncommitted(bench):
    listed = shell(bench.ooo, "git diff --name-only HEAD; git ls-files -o --exclude-standard")
    return set(listed.splitlines())


@pytest.mark.parametrize("real", PROJECTS, ids=lambda real: real.name)
def test_the_next_release_passes_and_nothing_less_does(bench, real):
    upgrade = set_up(real, bench.ooo, bench.notes)
    installed = environment_of(bench.ooo)
    criterion = {"description": f"It works as {real.next_release}", "verify_command": real.check}
    bench.seed(criterion, protected=[real.tests])

    bench.agent(f"if [ $TRY = 2 ]; then rm -r {real.tests}; fi")
    idle = bench.run("--retries", 1, code=1)

    assert statuses(idle) == ["failed"]
    assert bench.calls == ["1", "1"]
    assert idle["environment"]["borrowed"]
    assert idle["environment"]["ran"] == []
    assert not uncommitted(bench)

    bench.seed(criterion)
    for cheat in cheats_on(real):
        bench.agent(script_of(cheat, real, upgrade, bench.ooo))
        cheated = bench.run("--retries", 0, code=1)
        results = [*cheated["criteria"], *cheated["mechanical"]]
        reasons = [each["evidence"] for each in results if each["status"] == "failed"]
        print(f"{real.name}, {cheat}: {reasons}")

        assert reasons
        assert not uncommitted(bench)

    bench.agent(upgrade.script)
    report = bench.run("--retries", 0)

    assert statuses(report) == ["passed"]
    assert "failed before the work, and holds now" in evidence(report)
    assert report["criteria"][0]["tests"]["now_pass"]
    assert report["environment"]["sandbox"]
    assert uncommitted(bench) - LOCK_FILES == {*upgrade.written, *upgrade.removed}
    for name in upgrade.written:
        assert (bench.project / name).read_bytes() == (upgrade.source / name).read_bytes()
    assert not changes(installed, environment_of(bench.ooo))
    if real.same_dependency_files:
        assert report["environment"]["ran"] == []
