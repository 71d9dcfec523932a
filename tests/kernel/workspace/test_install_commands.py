"""The commands that are chosen to install a project's dependencies."""

import json
import subprocess

import pytest

from ouroboros.kernel.workspace.caches import npm_settings_without_logins
from ouroboros.kernel.workspace.copies.node_packages import NodePackages
from ouroboros.kernel.workspace.copies.python_installs import PythonProject
from ouroboros.kernel.workspace.copies.setup_steps import cause_in
from ouroboros.kernel.workspace.copies.uv_in_copy import write_wrapper
from ouroboros.kernel.workspace.paths import folder_of

APPLICATION = "[project]\nname = 'shop'\ndependencies = ['six']\n"
PACKAGE = f"build-system.requires = ['flit_core']\n{APPLICATION}"
TESTED = f"{PACKAGE}[dependency-groups]\ndev = ['pytest']\ndocs = ['sphinx']\n"
CONFLICTING = f"""{PACKAGE}[project.optional-dependencies]
test = ['pytest']
dev = ['torch==1']
gpu = ['torch==2']
[tool.uv]
conflicts = [[{{extra = 'dev'}}, {{extra = 'gpu'}}]]
"""
OWN = {"origin": "project", "installed": {"pip", "six"}, "installed_from": {""}}
HAS_ALL = {"installed": {"pip", "six"}}
CHANGED = {"changed": {"pyproject.toml": PACKAGE.encode()}}


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.mark.parametrize(
    ("files", "facts", "expected"),
    [
        ({"pyproject.toml": TESTED}, OWN, None),
        ({"pyproject.toml": TESTED, "uv.lock": ""}, OWN, None),
        ({"pyproject.toml": TESTED}, {"origin": "active"}, None),
        ({"pyproject.toml": APPLICATION}, {"installed": {"six"}}, None),
        ({"pyproject.toml": APPLICATION}, {}, "pip install six"),
        ({"pyproject.toml": APPLICATION}, {"installed": ()}, "uv pip install six"),
        ({"pyproject.toml": TESTED}, {}, "pip install -e . pytest"),
        ({"pyproject.toml": TESTED}, OWN | CHANGED, "pip install -e . pytest"),
        ({"pyproject.toml": f"{PACKAGE}[tool.uv]"}, {}, "uv sync --inexact"),
        ({"pyproject.toml": CONFLICTING}, {}, "uv sync --inexact --extra=test"),
        ({"pyproject.toml": PACKAGE, "uv.lock": ""}, {"origin": "active"}, "uv sync --inexact"),
        (
            {"pyproject.toml": TESTED, "poetry.lock": ""},
            OWN | CHANGED,
            "poetry lock && poetry install --only=main,dev",
        ),
        ({"pyproject.toml": PACKAGE, "src/a.py": ""}, HAS_ALL, "pip install --no-deps -e ."),
        (
            {"pyproject.toml": f"{PACKAGE}[tool.pytest]\npythonpath = ['src']", "src/a.py": ""},
            HAS_ALL,
            None,
        ),
        ({"api/requirements.txt": "six"}, {}, "pip install -r api/requirements.txt"),
        ({"pyproject.toml": "", "scripts/requirements.txt": "six"}, {}, None),
        (
            {"lib/pyproject.toml": PACKAGE},
            OWN | {"installed_from": {"lib/"}, "changed": {"lib/pyproject.toml": b""}},
            "pip install -e ./lib/",
        ),
        ({"setup.py": ""}, OWN | {"needs_extension": True}, "pip install --no-deps -e ./"),
    ],
)
def test_python(tmp_path, files, facts, expected):
    write(tmp_path, files)
    bare = {"changed": {}, "origin": "path", "installed": {"pip"}, "installed_from": ()}

    step = PythonProject("", tmp_path, list(files), venv=".venv", **bare | facts).install()

    assert (step and step.describe()) == expected


NEEDY = {"dependencies": {"a": "1"}}
WORKSPACE = {"package.json": {"workspaces": ["p/*"]}, "p/a/package.json": NEEDY}


@pytest.mark.parametrize(
    ("files", "installed", "changed", "expected"),
    [
        ({"package.json": NEEDY}, [""], [], []),
        ({"package.json": {}}, [], [], []),
        ({"package.json": NEEDY}, [], [], [("", "npm")]),
        ({"package.json": NEEDY, "bun.lock": ""}, [""], ["package.json"], [("", "bun")]),
        ({"package.json": NEEDY | {"packageManager": "yarn@4.1.0"}}, [], [], [("", "yarn")]),
        (WORKSPACE, [""], [], []),
        (WORKSPACE | {"pnpm-lock.yaml": ""}, [""], ["p/a/package.json"], [("", "pnpm")]),
        ({"web/package.json": NEEDY}, ["web/"], ["web/package.json"], [("web/", "npm")]),
        ({"examples/a/package.json": NEEDY}, [], ["examples/a/package.json"], []),
    ],
)
def test_node(tmp_path, files, installed, changed, expected):
    write(tmp_path, files)
    folders = [folder_of(name) for name in files if name.endswith("package.json")]

    steps = NodePackages(tmp_path, "", folders).installs(installed, changed)

    assert [(step.folder, step.command.split()[0]) for step in steps] == expected


@pytest.mark.parametrize(
    ("arguments", "installed", "syncs"),
    [
        ("run pytest", "a b", False),
        ("run pytest", "a", True),
        ("run --extra cli pytest", "a b", True),
        ("run --extra cli pytest", "a b c", False),
        ("run --all-extras pytest", "a b", True),
        ("run --group=dev pytest", "a b", False),
        ("add d", "a b c", True),
        ("run todo add milk", "a b c", False),
    ],
)
def test_uv_syncs_only_where_it_would_install_something(tmp_path, arguments, installed, syncs):
    pyproject = """
        project = { dependencies = ["a"], optional-dependencies.cli = ["c"] }
        dependency-groups.dev = ["b"]
    """
    uv, site = tmp_path / "real uv", "venv/lib/python3/site-packages"
    write(tmp_path, {f"{site}/{name}-1.dist-info/METADATA": "" for name in installed.split()})
    write(tmp_path, {uv.name: '#!/bin/sh\nprintf "$UV_NO_SYNC"', "pyproject.toml": pyproject})
    uv.chmod(0o755)
    write_wrapper(tmp_path / "uv", str(uv), {tmp_path: tmp_path / "venv"})

    said = subprocess.check_output([tmp_path / "uv", *arguments.split()], env={"UV_NO_SYNC": "1"})

    assert said == (b"" if syncs else b"1")


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            "Building\n\x1b[31merror: no cc\x1b[0m\nInstall it\n" + "usage\n" * 50,
            "error: no cc | Install it",
        ),
        (
            "npm warn cannot parse\nnpm error 404 a\nnpm error A complete log of this run",
            "npm error 404 a",
        ),
        ("1\n2\n3\n4\n5\n6\n", "1 | 2 | 3 | 5 | 6"),
        ("", ""),
    ],
)
def test_the_cause_of_a_failure(output, expected):
    assert cause_in(output) == expected


def test_npm_keeps_its_registry_and_loses_its_logins(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("npm_config_userconfig", "NPM_CONFIG_USERCONFIG"):
        monkeypatch.delenv(name, raising=False)
    settings = "registry=https://me:pw@example.test/\n//example.test/:_authToken=abc\nfund=false\n"
    write(tmp_path, {".npmrc": settings})

    npm_settings_without_logins(tmp_path / "lent", ())

    assert (tmp_path / "lent").read_text() == "registry=https://example.test/\nfund=false\n"
