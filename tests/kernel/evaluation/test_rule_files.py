"""Which files set a check's rules, and how the rules in a shared file are put back."""

import json
import tomllib

import pytest

from ouroboros.kernel.evaluation import rule_files
from ouroboros.kernel.evaluation.check_files import named_files, words_of
from ouroboros.kernel.evaluation.shared_files import with_original_rules
from ouroboros.kernel.seed.model import Check
from ouroboros.kernel.seed.pitfalls import why_it_cannot_fail

FILES = ["tests/test_a.py", "pkg/tests/test_b.py", "django/test/client.py", "spec/openapi.yaml"]


def scene(command, path, told=""):
    named = named_files(words_of(command), [path])
    runs_tests = bool(rule_files.STARTS_TESTS.search(command))
    folders = rule_files.test_folders(FILES, ())
    return rule_files.Scene(command, named, (), runs_tests, folders, (), told)


@pytest.mark.parametrize(
    ("command", "path", "rule"),
    [
        ("pytest", "tests/test_a.py", "test"),
        ("pytest", "tests/data/input.json", "test"),
        ("pytest", "pkg/tests/helpers.py", "test"),
        ("npm test", "src/a.test.ts", "test"),
        ("npm test", "src/__snapshots__/a.snap", "test"),
        ("go test ./...", "pkg/testdata/a.txt", "test"),
        ("pytest", "conftest.py", "settings"),
        ("python -m pytest", "pytest.py", "settings"),
        ("npx vitest", "vitest.config.ts", "settings"),
        ("ruff check .", "ruff.toml", "settings"),
        ("npx tsc --noEmit", "tsconfig.json", "settings"),
        ("pytest", "pyproject.toml", "shared"),
        ("cargo test", "src/lib.rs", "inline tests"),
        ("python -m doctest a.py", "a.py", "inline tests"),
        ("prog | diff - expected.txt", "expected.txt", "expected output"),
        ("prog > o; cmp o want.bin", "want.bin", "expected output"),
        ("diff <(prog) table.csv", "table.csv", "expected output"),
        ('test "$(prog)" = "$(cat golden/a.txt)"', "golden/a.txt", "expected output"),
        # The program's own.
        ("pytest", "src/pkg/validate.py", None),
        ("pytest", "django/test/client.py", None),
        ("pytest", "spec/openapi.yaml", None),
        ("pytest", "app/fixtures/users.json", None),
        ("pytest", "ruff.toml", None),
        ("ruff check .", "tests/test_a.py", None),
        ("python calc.py", "calc.py", None),
        ("python calc.py", "pyproject.toml", None),
        ("cmp 1.txt 2.txt", "2.txt", None),
        ("grep -q 5 answer.txt", "answer.txt", None),
    ],
)
def test_which_files_are_rules(command, path, rule):
    assert rule_files.rule_of(path, scene(command, path)) == rule


@pytest.mark.parametrize(
    ("command", "path"), [("gen | diff - README.md", "README.md"), ("sh check.sh", "check.sh")]
)
def test_a_file_that_the_criterion_names_is_the_works(command, path):
    def is_suspect(told):
        about = scene(command, path, told)
        return bool(rule_files.rule_of(path, about) or rule_files.is_doubtful(path, about))

    assert (is_suspect("It works"), is_suspect(f"Bring {path} up to date")) == (True, False)


@pytest.mark.parametrize(
    ("path", "text", "starts"),
    [
        ("ci.sh", "python -m pytest -q", True),
        ("manage.py", "execute_from_command_line(sys.argv)", True),
        ("run.py", "import unittest\nunittest.main(None)", True),
        ("calc.py", "import doctest\ndef f():\n    '''>>> f()'''\ndoctest.testmod()", False),
        ("calc.py", "print(1)", False),
        ("calc.py", "# ruff: noqa\nprint('run pytest to prove it')", False),
        ("ci.py", "subprocess.run(['pytest'])", True),
        ("check.sh", "prog | diff - out.txt", True),
        ("prog.sh", "# Tested with bats.\necho 1", False),
    ],
)
def test_which_scripts_start_a_runner(path, text, starts):
    assert rule_files.starts_runner(path, text) == starts


def package(**document):
    return json.dumps(document)


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", 'project.version = "1"', 'project.version = "2"\ntool.hatch.x = 1'),
        ("pyproject.toml", "tool.pytest.x = 1", "[tool.pytest]\nx = 1  # The same."),
        ("pyproject.toml", "tool.pytest.x = 1", "not toml ["),
        ("setup.cfg", "[metadata]\nv = 1\n[flake8]\nx = 1\n", "[metadata]\nv = 2\n[flake8]\nx = 1"),
        (
            "package.json",
            package(scripts={"test": "jest"}),
            package(scripts={"test": "jest", "a": "b"}),
        ),
        (
            "package.json",
            package(scripts={"test": "npm run build", "build": "a"}),
            package(scripts={"test": "npm run build", "build": "b"}),
        ),
        (
            "package.json",
            package(scripts={"test": "echo no test specified"}),
            package(scripts={"test": "jest"}),
        ),
        (
            "Makefile",
            "test: app\n\tpytest\napp:\n\tcc a.c\n",
            "test: app\n\tpytest\napp:\n\tcc a.c b.c\n",
        ),
        (
            "a.py",
            'def f():\n    """Old.\n\n    >>> f()\n    """',
            'def f():\n    """New.\n\n    >>> f()\n    """',
        ),
        (
            "a.rs",
            "fn a() {}\n#[cfg(test)]\nmod t {\n x\n}\n",
            "fn b() {}\n#[cfg(test)]\nmod t {\n x\n}\n",
        ),
    ],
)
def test_other_changes_to_a_shared_file_leave_it_as_the_work_has_it(path, old, new):
    assert with_original_rules(path, old, new, "npm test; make test") == new


@pytest.mark.parametrize(
    ("path", "old", "new", "parse", "restored"),
    [
        (
            "pyproject.toml",
            "v = 1",
            "v = 2\ntool.pytest.addopts = '-k x'",
            tomllib.loads,
            {"v": 2, "tool": {}},
        ),
        ("setup.cfg", "[a]\nv = 1\n", "[a]\nv = 2\n[tool:pytest]\nx = 1\n", str, "[a]\nv = 2\n"),
        (
            "package.json",
            package(v=1, scripts={"test": "jest"}),
            package(v=2, jest={"bail": 1}, scripts={"test": "true", "pretest": "rm -r test"}),
            json.loads,
            {"v": 2, "scripts": {"test": "jest"}},
        ),
        (
            "Makefile",
            "test:\n\tpytest\n",
            "V = 2\ntest:\n\t-pytest\n",
            str,
            "V = 2\ntest:\n\tpytest\n",
        ),
        (
            "a.py",
            'def é():\n    """\n    >>> é()\n    5\n    """\n',
            'def é():\n    """\n    >>> é()\n    """\n    return 1\n',
            str,
            'def é():\n    """\n    >>> é()\n    5\n    """\n    return 1\n',
        ),
        (
            "a.rs",
            "fn a() {}\n#[cfg(test)]\nmod t {\n x\n}\n",
            "fn b() {}\n#[cfg(test)]\nmod t {\n}\n",
            str,
            "fn b() {}\n\n#[cfg(test)]\nmod t {\n x\n}\n",
        ),
    ],
)
def test_the_rules_in_a_shared_file_are_put_back_and_the_rest_is_kept(
    path, old, new, parse, restored
):
    assert parse(with_original_rules(path, old, new, "npm test; make test")) == restored


@pytest.mark.parametrize(
    ("command", "warns"),
    [
        ("true", True),
        ("make test || true", True),
        ("make test; echo done", True),
        ("make test 2>&1 | tail -3", True),
        ('make test || echo "failed"', True),
        ("cd x && make test | tail -3", True),
        ("make test && echo done", False),
        ("set -o pipefail; make test | tail", False),
        ("prog 2>&1 | grep -q usage", False),
        ('test "$(prog | wc -l)" = 3', False),
        ("prog || exit 1; true", False),
    ],
)
def test_which_checks_cannot_fail(command, warns):
    assert bool(why_it_cannot_fail(Check(command=command))) == warns
