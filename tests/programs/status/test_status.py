"""`ooo status` shows a stopped run from its saved view."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import ouroboros
from ouroboros.programs.run.views import code_version
from support.runs import HONEST, numbered


def sql(ooo, statement):
    with closing(sqlite3.connect(ooo.home / "events.db")) as database, database:
        return database.execute(statement).fetchall()


def folds(ooo, *words):
    """Whether the command had to fold a run, which cannot be done without pydantic."""
    ooo.true_start = True
    imports = ooo("status", *words, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    ooo.true_start = False
    return "pydantic" in imports


def test_a_view_spares_the_fold_and_never_differs_from_it(bench):
    ooo = bench.ooo
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    bench.run("--no-apply")

    def shown():
        return [ooo("status", *words).out for words in ([], ["latest"], ["latest", "--json"])]

    assert not folds(ooo) and not folds(ooo, "latest")
    from_view = shown()
    sql(ooo, "UPDATE checkpoints SET state = replace(state, 'passed', 'failed')")
    assert folds(ooo) and not folds(ooo)
    assert shown() == from_view

    ooo("apply")
    assert ooo("status", "latest", "--json").json["applied"]

    moved = ooo.home.rename(ooo.root / "moved")
    ooo.env["OUROBOROS_HOME"] = str(moved)
    assert folds(ooo)


def test_a_run_with_a_secret_gets_no_view(bench):
    secret = "s3cr3t-Value-0123456789"
    bench.ooo.env["API_TOKEN"] = secret
    bench.seed({"description": "It", "verify_command": f"test -f 1.txt # {secret}"})
    bench.agent(HONEST)
    bench.run()
    del bench.ooo.env["API_TOKEN"]

    assert secret not in bench.ooo("status", "latest", "--json").out
    assert sql(bench.ooo, "SELECT * FROM checkpoints WHERE aggregate_type = 'run_view'") == []


@pytest.mark.parametrize(
    "file",
    [
        "kernel/tree/report.py",
        "kernel/evaluation/verdicts.py",
        "kernel/runtimes/usage.py",
        "kernel/workspace/environment.py",
        "programs/run/views.py",
    ],
)
def test_a_change_to_any_code_behind_a_view_outdates_it(tmp_path, file):
    for folder in ("kernel", "programs/run"):
        source = Path(ouroboros.__file__).parent / folder
        shutil.copytree(source, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    before = code_version(tmp_path)

    code_version.cache_clear()
    assert code_version(tmp_path) == before
    with (tmp_path / file).open("a") as code:
        code.write("\n")
    code_version.cache_clear()
    assert code_version(tmp_path) != before


def test_the_list_is_this_projects_and_says_what_is_applied(bench):
    ooo, first = bench.ooo, bench.project
    bench.seed(*numbered(1))
    bench.agent(HONEST)
    held = bench.run("--no-apply")["session_id"]
    ooo.project = ooo.root / "second"
    bench.project.mkdir()
    assert "ooo status --all" in ooo("status").out
    applied = bench.run()["session_id"]

    assert re.fullmatch(f"{applied} .* passed  applied .*\n", ooo("status").out)
    assert re.fullmatch(f"{held} .* passed  not applied .*\n", ooo("status", cwd=first).out)
    assert f"{first}\n  {held}" in ooo("status", "--all").out
    assert ooo("report", "--json", cwd=first).json["session_id"] == held
    assert ooo("receipt", "-o", "../r.json", "--json", cwd=first).json["session_id"] == held
    assert "No jobs yet" in ooo("job").out
    paused = bench.run("--plan-only", code=3)["session_id"]
    assert ooo("cancel", "--json").json["cancelled"] == [paused]
