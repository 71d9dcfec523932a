"""What dependency files ask for, and which of it is installed."""

import pytest

from ouroboros.kernel.workspace.copies.python_needs import Needs, libraries_among
from ouroboros.kernel.workspace.copies.requirements import (
    groups_in,
    is_dependency_file,
    parse_toml,
    poetry_groups_in,
    required_names,
    requirement_lines,
    setup_requirements,
    what_installs,
)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("pyproject.toml", True),
        ("api/requirements-dev.txt", True),
        ("requirements/tests.txt", True),
        ("constraints.txt", True),
        ("apps/web/pnpm-lock.yaml", True),
        ("go.mod", True),
        ("notes.txt", False),
        ("test_setup.py", False),
        ("docs/requirements.md", False),
    ],
)
def test_dependency_files(path, expected):
    assert is_dependency_file(path) == expected


@pytest.mark.parametrize(
    ("path", "old", "new", "needs_install"),
    [
        ("package.json", '{"scripts": {}}', '{"scripts": {"a": "b"}}', False),
        ("package.json", '{"name": "a", "bin": "b"}', '\ufeff{"bin":"b",\r\n"name":"a"}', False),
        ("package.json", "{}", '{"devDependencies": {"a": "1"}}', True),
        ("package.json", "{}", "{", True),
        ("pyproject.toml", "", "[tool.ruff]\nline-length = 1", False),
        ("pyproject.toml", "[project]", "[project]\ndescription = 'New'", False),
        ("pyproject.toml", "[project]", "[project]\nscripts.a = 'a:main'", True),
        ("pyproject.toml", "", "[dependency-groups]\ndev = ['a']", True),
        ("pyproject.toml", "", "[tool.poetry.dependencies]\na = '1'", True),
        ("setup.cfg", "[options]\n", "[options]\n[flake8]\nselect = E", False),
        ("setup.cfg", "[options]\n", "[options]\ninstall_requires = a", True),
        ("requirements.txt", "a\nb\n", "b  # why\r\n\r\na", False),
        ("requirements.txt", "a==1", "a==2", True),
    ],
)
def test_only_what_an_installer_reads_counts_as_a_change(path, old, new, needs_install):
    before, after = (what_installs(path, text.encode()) for text in (old, new))
    assert (before != after) == needs_install


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Foo_Bar[extra]>=1\nbaz @ file:///baz", {"foo-bar", "baz"}),
        ("a==1 \\\n  --hash=sha256:00\n", {"a"}),
        ("a==1 \\\r\n  ; os_name == 'nt'\r\n", set()),
        ("-r base.txt\n-e .\n./wheels/a.whl\ngit+https://example.test/a\n# b", set()),
    ],
)
def test_names_that_are_required_on_every_system(text, names):
    assert required_names(requirement_lines(text.encode())) == names


@pytest.mark.parametrize(
    ("setup_py", "setup_cfg", "expected"),
    [
        ("setup(install_requires=['a>=1', 'b'])", "", ["a>=1", "b"]),
        ("", "[options]\ninstall_requires =\n  a\n  b\n", ["a", "b"]),
        ("setup(install_requires=computed())", "[flake8]", []),
        ("print 'old'", "no section", []),
    ],
)
def test_what_setuptools_files_require(setup_py, setup_cfg, expected):
    assert setup_requirements(setup_py.encode(), setup_cfg.encode()) == expected


def test_groups_hold_those_that_they_include_even_in_a_circle():
    pyproject = parse_toml(b"""
        dependency-groups.dev = ["a", {include-group = "test"}]
        dependency-groups.test = ["b", {include-group = "dev"}]
        tool.poetry.group.docs.dependencies.c = "^1"
    """)
    assert groups_in(pyproject) == {"dev": ["a", "b"], "test": ["b", "a"]}
    assert poetry_groups_in(pyproject) == groups_in(pyproject) | {"docs": ["c ^1"]}


@pytest.mark.parametrize(
    ("name", "before", "now", "is_wanted"),
    [
        ("cli", ["here"], ["here"], True),
        ("cli", ["here"], ["here>=2"], True),
        ("cli", ["absent"], ["absent>=2"], False),
        ("cli", ["absent"], ["absent", "new"], False),
        ("cli", [], ["new"], True),
        ("test", ["absent"], ["absent"], False),
        ("test", ["here", "absent"], ["here", "absent", "new; os_name == 'posix'"], True),
        ("docs", [], ["new"], False),
        ("docs", ["here"], ["here", "new"], True),
        ("requirements.txt", ["absent"], ["absent", "new"], True),
        ("requirements/dev.txt", ["here", "x", "y"], ["here", "x", "y", "new"], False),
    ],
)
def test_an_environment_gets_the_lists_that_its_user_has_installed(name, before, now, is_wanted):
    assert bool(Needs({"here"}, is_set_up=True).among({name: now}, {name: before})) == is_wanted


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        ("dev docs gpu tests", "dev tests"),
        ("requirements.txt requirements-dev.txt", "requirements-dev.txt requirements.txt"),
        ("requirements/dev.txt requirements/tests.txt", "requirements/tests.txt"),
        ("requirements-prod.txt tests/requirements.txt", "tests/requirements.txt"),
    ],
)
def test_without_an_environment_the_lists_for_tests_are_installed(names, wanted):
    lists = {name: ["a"] for name in names.split()}
    assert Needs((), is_set_up=False).among(lists, lists) == wanted.split()


def test_a_linter_is_nothing_that_tests_import():
    assert libraries_among(["ruff", "types-PyYAML", "flake8-bugbear", "responses"]) == {"responses"}
