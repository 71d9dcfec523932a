"""Reads off a project's files how it is built and tested. Runs nothing."""

import json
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


def detect_commands(folder: Path) -> dict[str, str]:
    """The keys of `mechanical.toml`. Where a project has several languages, all must pass."""
    found: dict[str, list[str]] = {}
    for commands in (_python(folder), _node(folder), _go(folder), _rust(folder)):
        for name, command in commands.items():
            found.setdefault(name, []).append(command)
    return {name: " && ".join(commands) for name, commands in found.items()}


def _python(folder: Path) -> dict[str, str]:
    markers = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
    if not _has(folder, *markers, "*.py", "tests/*.py"):
        return {}
    tools = table(read_toml(folder / "pyproject.toml"), "tool")
    commands: dict[str, str] = {}
    if "ruff" in tools or _has(folder, "ruff.toml", ".ruff.toml"):
        commands["lint"] = "ruff check ."
    elif _has(folder, ".flake8"):
        commands["lint"] = "flake8"
    if "pytest" in tools or _has(folder, "pytest.ini", "tests", "test", "test_*.py"):
        commands["test"] = "python3 -m pytest -q"
    if "mypy" in tools or _has(folder, "mypy.ini"):
        commands["static"] = "mypy ."
    elif "pyright" in tools or _has(folder, "pyrightconfig.json"):
        commands["static"] = "pyright"
    if "test" in commands and ("coverage" in tools or _has(folder, ".coveragerc")):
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
