"""Reads off a project's files how it is built and tested. Runs nothing."""

import itertools
import json
import re
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_PYTEST = "python3 -m pytest -q"
_NEEDS_PYTEST = re.compile(rb"(?m)\bpytest\b|^(async )?def test|^class Test\w*:")
_TEST_FILES_READ = 50


def detect_commands(folder: Path) -> dict[str, str]:
    """The keys of `mechanical.toml`. Where a project has several languages, all must pass."""
    found: dict[str, list[str]] = {}
    for commands in (_python(folder), _node(folder), _go(folder), _rust(folder)):
        for name, command in commands.items():
            found.setdefault(name, []).append(command)
    return {name: " && ".join(commands) for name, commands in found.items()}


def detect_guards(folder: Path) -> dict[str, str]:
    """The suite, lint and types. Each language has its own, so that no failure hides another."""
    languages = {"python": _python, "node": _node, "go": _go, "rust": _rust}
    guards: dict[str, str] = {}
    for language, detect in languages.items():
        for name, command in detect(folder).items():
            if name in ("lint", "test", "static"):
                guards[f"{name}:{language}" if name in guards else name] = _to_the_end(command)
    return guards


def _to_the_end(command: str) -> str:
    """An old failure must not stop the tests after it, or they would guard nothing."""
    flags = {_PYTEST: " --continue-on-collection-errors", "cargo test": " --no-fail-fast"}
    return command + flags.get(command, "")


def _python_tests(folder: Path, tools: dict[str, Any]) -> str | None:
    if "pytest" in tools or _has(
        folder, "pytest.ini", "pytest.toml", "conftest.py", "*/conftest.py"
    ):
        return _PYTEST
    patterns = ("test*.py", "*_test.py", "*/test*.py", "*/test*/**/test*.py", "test*/**/*test*.py")
    found = (path for each in patterns for path in folder.glob(each) if _is_own(folder, path))
    files = list(itertools.islice(found, _TEST_FILES_READ))
    if not files:
        return _PYTEST if _has(folder, "tests", "test") else None
    texts = [file.read_bytes() for file in files]
    if any(map(_NEEDS_PYTEST.search, texts)):
        return _PYTEST
    if _has(folder, "manage.py"):
        return "python3 manage.py test"
    if not any(b"TestCase" in text for text in texts):
        return _PYTEST
    # Discovery enters only packages.
    top = files[0].relative_to(folder).parts[0]
    is_apart = top in ("test", "tests") and not _has(folder, f"{top}/__init__.py")
    return "python3 -m unittest discover" + (f" -s {top}" if is_apart else "")


def _is_own(folder: Path, file: Path) -> bool:
    top = file.relative_to(folder).parts[0]
    return file.is_file() and not top.startswith(".") and top != "node_modules"


def _python(folder: Path) -> dict[str, str]:
    markers = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
    if not _has(folder, *markers, "*.py", "tests/*.py", "*/__init__.py", "src/*.py"):
        return {}
    tools = table(read_toml(folder / "pyproject.toml"), "tool")
    commands: dict[str, str] = {}
    if "ruff" in tools or _has(folder, "ruff.toml", ".ruff.toml"):
        commands["lint"] = "ruff check ."
    elif _has(folder, ".flake8"):
        commands["lint"] = "flake8"
    if test := _python_tests(folder, tools):
        commands["test"] = test
    if "mypy" in tools or _has(folder, "mypy.ini"):
        commands["static"] = "mypy ."
    elif "pyright" in tools or _has(folder, "pyrightconfig.json"):
        commands["static"] = "pyright"
    if commands.get("test") == _PYTEST and ("coverage" in tools or _has(folder, ".coveragerc")):
        commands["coverage"] = "coverage run -m pytest -q && coverage report"
    return commands


def _node(folder: Path) -> dict[str, str]:
    scripts = table(read_json(folder / "package.json"), "scripts")
    manager = next((NODE_LOCKS[name] for name in NODE_LOCKS if (folder / name).exists()), "npm")
    names = {
        "lint": ("lint",),
        "build": ("build",),
        "test": ("test",),
        "static": ("typecheck", "type-check", "check-types"),
        "coverage": ("coverage", "test:coverage"),
    }
    # `npm init` writes a test script that only fails.
    usable = [name for name, line in scripts.items() if "no test specified" not in str(line)]
    return {
        key: f"{manager} run {script}"
        for key, candidates in names.items()
        for script in reversed(candidates)
        if script in usable
    }


def _go(folder: Path) -> dict[str, str]:
    commands = {"build": "go build ./...", "test": "go test ./...", "static": "go vet ./..."}
    return commands if _has(folder, "go.mod") else {}


def _rust(folder: Path) -> dict[str, str]:
    commands = {"lint": "cargo clippy", "build": "cargo build", "test": "cargo test"}
    return commands if _has(folder, "Cargo.toml") else {}


def _has(folder: Path, *patterns: str) -> bool:
    return any(any(folder.glob(pattern)) for pattern in patterns)


def read_json(path: Path) -> dict[str, Any]:
    return _document(path, json.loads)


def read_toml(path: Path) -> dict[str, Any]:
    return _document(path, tomllib.loads)


def _document(path: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    """Empty if it cannot be read: the project's own tools will say what is wrong with it."""
    try:
        text = path.read_text(encoding="utf-8-sig") if path.is_file() else ""
        return table({"all": parse(text)}, "all")
    except (OSError, ValueError, RecursionError):
        return {}


def table(document: dict[str, Any], key: str) -> dict[str, Any]:
    value = document.get(key)
    return cast(dict[str, Any], value) if isinstance(value, dict) else {}
