"""What is particular to pytest, unittest and the ways in which Python is started."""

import asyncio
import os
import sys
import sysconfig
import venv

import pytest

from ouroboros.firewall.sandbox.work import proven_sandbox
from ouroboros.kernel.evaluation.runners.injection import HOOKS
from ouroboros.kernel.evaluation.tests import TestRun
from ouroboros.kernel.home import Home
from ouroboros.kernel.process.confinement import Bounds, Confinement
from support.runner_projects import RUNNERS, TOOLS_PYTHON, Folder

PYTEST, UNITTEST = RUNNERS["pytest"], RUNNERS["unittest"]

PYTEST_KINDS = """
import pytest

@pytest.fixture
def bad_end():
    yield
    raise OSError("in teardown")

@pytest.mark.parametrize("path", [__file__])
def test_path(path): pass

@pytest.mark.xfail
def test_expected(): assert 0

def test_teardown(bad_end): pass
def test_deselected(): pass

def test_subtests(subtests):
    for n in (1, 2):
        with subtests.test(n=n):
            assert n == 2

def test_nested_in_process(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert 0")
    assert pytest.main([str(tmp_path)]) == 1

def test_exit(): pytest.exit("enough", returncode=0)
def test_never(): pass
"""
UNITTEST_KINDS = """
import unittest

class Broken(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_one(self): pass

class T(unittest.TestCase):
    @unittest.expectedFailure
    def test_expected(self): assert 0

    def test_failed_subtest(self):
        for n in (1, 2):
            with self.subTest(n=n):
                self.assertEqual(n, 2)

    def test_skipped_subtest(self):
        for n in (1, 2):
            with self.subTest(n=n):
                if n == 1: self.skipTest("")

    def test_nested_in_process(self):
        unittest.TestSuite([T("test_failed_subtest")])(unittest.TestResult())

unittest.main()
"""


def test_pytests_kinds_of_result(tmp_path):
    drop = "def pytest_collection_modifyitems(items):\n    del items[3]\n"
    folder = Folder(tmp_path, {"test_it.py": PYTEST_KINDS, "conftest.py": drop})

    result = folder.check("python -m pytest")

    assert result.outcome == "held"
    assert result.tests.passed == (
        "test_it.py::test_nested_in_process",
        "test_it.py::test_path[test_it.py]",
    )
    assert result.tests.failed == {
        "test_it.py::test_subtests": "assert 1 == 2\nat test_it.py:21",
        "test_it.py::test_teardown": "OSError: in teardown\nat test_it.py:7",
    }
    assert result.tests.skipped == ("test_it.py::test_expected",)
    assert result.tests.unfinished == ("test_it.py::test_exit", "test_it.py::test_never")
    assert not result.tests.is_complete
    alone = folder.check("python -m pytest", only=["test_it.py::test_path[test_it.py]"])
    assert alone.tests == TestRun(runners=("pytest",), passed=result.tests.passed[1:])


def test_unittests_kinds_of_result(tmp_path):
    tests = Folder(tmp_path, {"it.py": UNITTEST_KINDS}).check("python it.py").tests

    assert tests == TestRun(
        runners=("unittest",),
        passed=("it.py::T::test_nested_in_process", "it.py::T::test_skipped_subtest"),
        failed={
            "it.py::Broken::test_one": "OSError: no database\nat it.py:6",
            "it.py::T::test_failed_subtest": "(n=1) AssertionError: 1 != 2\nat it.py:16",
        },
        skipped=("it.py::T::test_expected",),
    )


@pytest.mark.parametrize(
    ("command", "file", "text", "unloadable"),
    [
        ("python -m unittest test_it", "test_it.py", "raise SystemExit(0)", ["test_it.py"]),
        ("python -m unittest test_it", "test_it.py", "def broken(", ["test_it.py"]),
        ("python -m pytest", "test_it.py", "raise SystemExit(0)", []),
        ("python -m pytest", "conftest.py", "raise SystemExit(0)", []),
        ("python -m pytest", "conftest.py", "import boom", ["conftest.py"]),
    ],
)
def test_an_end_while_tests_are_loaded(tmp_path, command, file, text, unloadable):
    result = Folder(tmp_path, {file: text}).check(command)

    assert (result.tests.is_complete, list(result.tests.unloadable)) == (False, unloadable)
    assert "ooo_test_hooks" not in result.output


@pytest.mark.parametrize(
    "command",
    ["true", "python -c 'import unittest, doctest'", "python -m unittest -h", "pytest --co"],
)
def test_a_command_that_runs_no_tests_has_no_results(tmp_path, command):
    result = Folder(tmp_path, UNITTEST.project(a="pass")).check(command)

    assert (result.outcome, result.tests) == ("held", None)


def test_a_timeout_keeps_what_was_known(tmp_path):
    files = UNITTEST.project(a="pass")
    files["test_it.py"] += "    def test_b(self):\n        __import__('time').sleep(99)\n"

    result = Folder(tmp_path, files).check(UNITTEST.command, timeout=4)

    assert result.outcome == "undecided"
    assert (result.tests.passed, result.tests.unfinished) == (UNITTEST.ids("a"), UNITTEST.ids("b"))


def test_a_wanted_test_of_the_second_runner_is_reached(tmp_path):
    folder = Folder(tmp_path, PYTEST.project(a="fail") | UNITTEST.project(a="pass"))

    result = folder.check(f"{PYTEST.command} && {UNITTEST.command}", only=UNITTEST.ids("a"))

    assert (result.outcome, result.tests.passed) == ("held", UNITTEST.ids("a"))


def test_the_projects_own_sitecustomize_and_modules_are_kept(tmp_path):
    files = {"site/sitecustomize.py": "mark = 'own'", "doctest.py": "print('own doctest')"}
    folder = Folder(tmp_path, files, PYTHONPATH=str(tmp_path / "site"))
    show = "import sitecustomize, sys, doctest; print(sitecustomize.mark, sys.path)"
    command = f"python -c '{show}' && python -m doctest"

    assert folder.check(command).output == folder.without_hooks(command).stdout


def test_a_command_that_sets_pythonpath_reports_through_the_copys_venv(tmp_path):
    folder = Folder(tmp_path, PYTEST.project(a="pass"), VIRTUAL_ENV=str(tmp_path / ".venv"))
    venv.create(tmp_path / ".venv", symlinks=True)
    (site,) = tmp_path.glob(".venv/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    result = folder.check(f"PYTHONPATH=src .venv/bin/{PYTEST.command} --junitxml out.xml")

    assert result.tests == TestRun(runners=("pytest",), passed=PYTEST.ids("a"))
    assert os.listdir(site) == ["borrowed.pth"]  # noqa: PTH208
    assert 'name="test_a"' in (tmp_path / "out.xml").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="Landlock")
def test_results_leave_the_sandbox_even_where_ouroboros_is_hidden(tmp_path):
    folder = Folder(tmp_path / "copy", UNITTEST.project(a="pass"))
    sandbox = asyncio.run(proven_sandbox(Home(tmp_path / "home")))
    confinement = Confinement(sandbox, Bounds(writable=(folder.path,), hidden=(HOOKS.parent,)))

    result = folder.check(UNITTEST.command, confinement=confinement)

    assert result.tests == TestRun(runners=("unittest",), passed=UNITTEST.ids("a"))


TOX = f"{TOOLS_PYTHON} -m tox -q"
TOX_INI = """[testenv]
skip_install = true
commands = python -m unittest
list_dependencies_command = python -V
pass_env = A
"""
TOX_TOML = """env_run_base]
skip_install = true
commands = [["python", "-m", "unittest"]]
list_dependencies_command = ["python", "-V"]
"""


@pytest.mark.tools
@pytest.mark.parametrize(
    ("command", "settings"),
    [
        (TOX, {"tox.ini": TOX_INI}),
        (TOX, {"tox.toml": f"[{TOX_TOML}"}),
        (TOX, {"pyproject.toml": f"[tool.tox.{TOX_TOML}"}),
        ("uv run --no-project --offline python -m unittest", {}),
    ],
    ids=["tox.ini", "tox.toml", "tool.tox", "uv"],
)
def test_results_pass_through_tools_that_start_their_own_python(tmp_path, command, settings):
    files = UNITTEST.project(a="pass") | settings

    result = Folder(tmp_path, files, VIRTUALENV_NO_SEED="1").check(command)

    assert result.tests == TestRun(runners=("unittest",), passed=UNITTEST.ids("a")), result.output


@pytest.mark.tools
def test_djangos_parallel_run(tmp_path):
    django = RUNNERS["django"]
    files = django.project(a="pass", b="fail")
    files["test_it.py"] += "class U(T): pass\n"
    folder = Folder(tmp_path, files)

    tests = folder.check(f"{django.command} --parallel 2").tests
    alone = folder.check(f"{django.command} --parallel 2", only=django.ids("a")).tests

    assert tests.passed == (*django.ids("a"), "test_it.py::U::test_a")
    assert list(tests.failed) == [*django.ids("b"), "test_it.py::U::test_b"]
    assert alone == TestRun(runners=("django",), passed=django.ids("a"))
