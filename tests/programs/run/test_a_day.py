"""A day's work on published projects: start, watch, steer, diff, apply, undo, ship."""

import pytest

from support.ci_recipe import run_steps
from support.command import wait_until
from support.developer import shell
from support.real_projects import PROJECTS, set_up

pytestmark = pytest.mark.tools

HINT = "Say in NEWS.txt what is new"


@pytest.mark.parametrize(
    "real", [p for p in PROJECTS if p.name in ("inflection", "minimist")], ids=lambda p: p.name
)
def test_from_the_start_of_a_run_to_its_pull_request(bench, real):
    ooo, upgrade = bench.ooo, set_up(real, bench.ooo, bench.notes)
    bench.git("config", "user.name", "Ada")
    bench.git("config", "user.email", "ada@example.org")
    bench.git("clone", "-q", "--bare", ".", remote := ooo.root / "remote.git")
    bench.git("remote", "add", "origin", remote)
    (ooo.tools / "gh").write_text(f'#!/bin/sh\n[ $2 = list ] || echo "$@" > {bench.notes}/gh\n')
    (ooo.tools / "gh").chmod(0o755)
    bench.write({"mine.txt": "Not for sharing.\n"})
    bench.seed({"description": f"It works as {real.next_release}", "verify_command": real.check})
    heard = f'grep -q "{HINT}" "$NOTES/prompt $ID $TRY"'
    bench.agent(f"await go\n{upgrade.script}\nif {heard}; then echo All. > NEWS.txt; fi")

    running = ooo.start("run", bench.seed_file, "--no-apply", "--keep-seed")
    wait_until(lambda: bench.calls, seconds=120)
    following = ooo.start("logs", "-f")
    assert "running" in ooo("status").out
    ooo("steer", HINT)
    (bench.notes / "go").touch()
    assert running.wait() == 0
    assert HINT in following.communicate()[0]

    assert "A hint came meanwhile" in ooo("logs").out
    assert "+All." in ooo("diff").out and "not applied" in ooo("status").out
    ooo("apply", "--path", "NEWS.txt")
    assert shell(ooo, "git status --short").split() == ["??", "NEWS.txt", "??", "mine.txt"]
    assert "partly applied" in ooo("status").out
    ooo("undo")
    assert shell(ooo, "git status --short").split() == ["??", "mine.txt"]

    bench.git("switch", "-qc", "work")
    ooo("apply")
    ooo("commit")
    ooo("pr", "--yes", "--branch", "next")
    pushed = bench.git("diff", "--name-only", "main", "next", cwd=remote).split()
    (seed,) = set(pushed) - {"NEWS.txt", *upgrade.written, *upgrade.removed, "package-lock.json"}
    assert seed.startswith(".ouroboros/seeds/") and "pr create" in (bench.notes / "gh").read_text()

    has_passed, summary = run_steps(bench)
    assert has_passed and f"It works as {real.next_release}" in summary
