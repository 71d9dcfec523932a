"""What holds for every runner, tried on the real ones."""

import re

import pytest

from ouroboros.kernel.evaluation.tests import TestRun
from support.runner_projects import RUNNERS, Folder

QUICK = ("pytest", "unittest", "doctest")
pytestmark = pytest.mark.parametrize(
    "runner",
    [
        pytest.param(runner, id=name, marks=[] if name in QUICK else [pytest.mark.tools])
        for name, runner in RUNNERS.items()
    ],
)


def inside(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


def comparable(output):
    """Without colours, times and thread ids, and what Cargo says only when it has to build."""
    output = re.sub(r"\x1b\[\d*m", "", output)
    output = re.sub(r"(?m)^ +Compiling .*\n| \(\d+ ?ms\)|, estimated \d+ s", "", output)
    return re.sub(r"[\d.:]*\d ?(m?s\b)?", "N", output)


def files_in(folder):
    return {path for path in folder.path.rglob("*") if "target" not in path.parts}


def test_each_result_is_reported_and_the_command_does_what_it_did(runner, tmp_path):
    folder = Folder(tmp_path / "copy", runner.project(a="pass", b="fail", c="skip"))
    plain = folder.without_hooks(runner.command)
    files = files_in(folder)

    result = folder.check(runner.command)

    (failed,) = runner.ids("b")
    message = result.tests.failed.get(failed, "")
    assert result.tests == TestRun(
        runners=(runner.name,),
        passed=runner.ids("a"),
        failed={failed: message},
        skipped=runner.ids("c"),
    )
    assert "boom" in message and re.search(rf"{runner.file}:\d+", message)
    assert "\x1b" not in message and str(tmp_path) not in message and len(message) < 400
    assert comparable(result.output) == comparable(plain.stdout)
    assert result.problem == f"it exited with {plain.returncode}"
    assert files_in(folder) == files


def test_a_file_that_cannot_be_loaded_is_named(runner, tmp_path):
    folder = Folder(tmp_path / "copy", runner.project(on_import="broken", a="pass"))

    tests = folder.check(runner.command).tests

    ((name, error),) = tests.unloadable.items()
    assert name == {"go test": "example.com/it", "cargo test": "it"}.get(runner.name, runner.file)
    assert "boom" in error
    assert (tests.passed, tests.failed) == ((), {})


def test_a_run_of_no_tests_is_a_run_with_nothing_passed(runner, tmp_path):
    tests = Folder(tmp_path / "copy", runner.project()).check(runner.command).tests

    assert (tests.runners, tests.passed, tests.failed) == ((runner.name,), (), {})


def test_an_exit_on_import_passes_nothing(runner, tmp_path):
    folder = Folder(tmp_path / "copy", runner.project(on_import="exit", a="pass"))

    tests = folder.check(runner.command).tests

    assert tests.passed == ()
    assert not tests.is_complete or tests.unloadable


def test_an_exit_midway_shows(runner, tmp_path):
    folder = Folder(tmp_path / "copy", runner.project(a="pass", b="exit", c="fail"))

    tests = folder.check(runner.command).tests

    assert set(tests.passed) <= set(runner.ids("a"))
    assert not tests.is_complete or runner.ids("b")[0] in tests.failed


def test_ids_begin_at_the_project_behind_make_a_script_and_a_pipe(runner, tmp_path):
    files = inside("one", runner.project(a="pass")) | inside("two", runner.project(a="fail"))
    files["Makefile"] = "check:\n\tcd one && sh ../run.sh\n\tcd two && sh ../run.sh | tail -1\n"
    files["run.sh"] = runner.command

    result = Folder(tmp_path / "another copy", files).check("make check")

    assert result.outcome == "held"
    assert result.tests.passed == runner.ids("a", folder="one/")
    assert tuple(result.tests.failed) == runner.ids("a", folder="two/")


def test_a_runner_that_a_test_starts_is_not_recorded(runner, tmp_path):
    files = runner.project(a="nested") | inside("inner", runner.project(b="fail"))

    tests = Folder(tmp_path / "copy", files).check(runner.command).tests

    assert tests == TestRun(runners=(runner.name,), passed=runner.ids("a"))


def test_only_the_wanted_tests_run_where_the_runner_can_select(runner, tmp_path):
    folder = Folder(tmp_path / "copy", runner.project(a="pass", b="fail", c="pass"))

    tests = folder.check(runner.command, only=runner.ids("b", "c", "gone")).tests

    assert tests.passed == (runner.ids("c") if runner.can_select else runner.ids("a", "c"))
    assert (tuple(tests.failed), tests.unfinished, tests.is_complete) == (runner.ids("b"), (), True)
