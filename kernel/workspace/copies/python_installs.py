"""Chooses the command that brings a Python environment up to date: uv's, Poetry's or pip's."""

import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...toolchains import read_toml, table
from .python_environments import PythonEnvironment
from .pythons import Origin
from .requirements import group_requirements, required_names, requirements_in, strings
from .steps import Step

_FOR_TESTS = {"test", "tests", "testing", "dev"}
_REQUIREMENTS = re.compile(
    r"((dev|test)[-_])?requirements([-_](dev|tests?))?\.txt|requirements/(base|dev|tests?)\.txt"
)


@dataclass(frozen=True)
class PythonProject:
    folder: str
    """From the root."""
    path: Path
    """That folder, holding the files to install from."""
    environment: PythonEnvironment | None
    venv: str
    """The copy's, from that folder or from `/`."""
    is_installed: bool
    """The environment has the project itself, and not only what it needs."""
    origin: Origin
    earlier: dict[str, Any]
    """`pyproject.toml` before the work."""
    changed: Collection[str]
    """Its dependency files that the work changed, from that folder."""
    needs_extension: bool
    is_optional: bool

    def install(self) -> Step | None:
        pyproject = read_toml(self.path / "pyproject.toml")
        if self.changed or not self._has_environment(pyproject):
            return self._with_own_tool(pyproject)
        if not self.needs_extension:
            return self._only_itself(pyproject)
        command = f"{self._pip()} --no-deps -e ."
        if (self.path / "setup.py").exists() and self._has("setuptools"):
            # This needs no network. A project that setuptools alone cannot build falls through.
            command = f"{self._python} setup.py -q build_ext --inplace --force || {command}"
        return Step(self.folder, command, builds_extension=True)

    def _has_environment(self, pyproject: dict[str, Any]) -> bool:
        tool = self._locked_by(pyproject)
        # uv pays no heed to an active environment.
        if self._is_its_own or (self.origin == "active" and tool != "uv"):
            return True
        if tool:
            return False
        needed = required_names(strings(table(pyproject, "project").get("dependencies")))
        needed |= required_names(requirements_in(self.path / "requirements.txt"))
        return all(map(self._has, needed | required_names(self._for_tests(pyproject)) & {"pytest"}))

    def _only_itself(self, pyproject: dict[str, Any]) -> Step | None:
        """The Python on PATH has all that it needs, but could not import it or run its scripts."""
        needs_install = (self.path / "src").is_dir() or _at(pyproject, "project", "scripts")
        is_package = "build-system" in pyproject and "project" in pyproject
        if self.origin == "path" and not self.is_installed and is_package and needs_install:
            return Step(self.folder, f"{self._pip()} --no-deps -e .", is_optional=True)
        return None

    @property
    def _is_its_own(self) -> bool:
        return self.origin == "project" or self.is_installed

    def _locked_by(self, pyproject: dict[str, Any]) -> str | None:
        if (self.path / "uv.lock").exists():
            return "uv"
        is_poetry = (self.path / "poetry.lock").exists() or "poetry" in table(pyproject, "tool")
        return "poetry" if is_poetry else None

    def _with_own_tool(self, pyproject: dict[str, Any]) -> Step | None:
        extras = self._wanted(pyproject, "project", "optional-dependencies")
        groups = self._wanted(pyproject, "dependency-groups")
        match self._locked_by(pyproject):
            case "uv":
                # Without --inexact it would remove what the user installed by hand.
                words = ["uv", "sync", "--inexact", *(f"--extra={name}" for name in extras)]
                words += [f"--group={name}" for name in groups]
                words += ["--all-packages"] * ("workspace" in _at(pyproject, "tool", "uv"))
                words += self._rebuilding(pyproject)
                venv = shlex.quote(self.venv if self._is_its_own else ".venv")
                command, locks = f"UV_PROJECT_ENVIRONMENT={venv} {shlex.join(words)}", ("uv.lock",)
            case "poetry":
                command, locks = self._poetry(pyproject, extras), ("poetry.lock",)
            case _:
                if not (wanted := self._pip_arguments(pyproject, extras, groups)):
                    return None
                command, locks = f"{self._pip()} {shlex.join(wanted)}", ()
        return Step(self.folder, command, locks, self.is_optional, self.needs_extension)

    def _rebuilding(self, pyproject: dict[str, Any]) -> list[str]:
        """uv takes a build from its cache while `pyproject.toml` is unchanged."""
        name = table(pyproject, "project").get("name")
        return [f"--reinstall-package={name}"] if name and self.needs_extension else []

    def _poetry(self, pyproject: dict[str, Any], extras: list[str]) -> str:
        groups = self._wanted(pyproject, "tool", "poetry", "group")
        words = ["poetry", "install", "--no-interaction", *(f"--extras={each}" for each in extras)]
        words += [f"--with={name}" for name in groups]
        # Poetry 1 would upgrade everything without the option, and Poetry 2 does not know it.
        lock = "{ poetry lock --no-update 2>/dev/null || poetry lock; } && " if self.changed else ""
        if self._is_its_own or self.origin == "active":
            place = f'export VIRTUAL_ENV="$(cd {shlex.quote(self.venv)} && pwd)"'
        else:
            place = "unset VIRTUAL_ENV; export POETRY_VIRTUALENVS_IN_PROJECT=true"
        return f"{place}; {lock}{shlex.join(words)}"

    def _pip_arguments(
        self, pyproject: dict[str, Any], extras: list[str], groups: list[str]
    ) -> list[str]:
        changed = (name for name in self.changed if re.search(r"requirements.*\.txt$", name))
        files = sorted({*self._requirement_files(), *changed})
        words = [w for name in files if (self.path / name).is_file() for w in ("-r", name)]
        is_package = "build-system" in pyproject or (self.path / "setup.py").exists()
        if self.is_installed or (is_package and (self.needs_extension or self.origin == "path")):
            words += ["-e", f".[{','.join(extras)}]" if extras else "."]
        else:
            optional = _at(pyproject, "project", "optional-dependencies")
            words += strings(table(pyproject, "project").get("dependencies"))
            words += [each for name in extras for each in strings(optional[name])]
            words += (
                ["-e", "."] if {"setup.py", "setup.cfg"} & {*self.changed} and is_package else []
            )
        return words + group_requirements(pyproject, groups)

    def _requirement_files(self) -> list[str]:
        found = (*self.path.glob("*.txt"), *self.path.glob("requirements/*.txt"))
        return list(filter(_REQUIREMENTS.fullmatch, (str(f.relative_to(self.path)) for f in found)))

    def _for_tests(self, pyproject: dict[str, Any]) -> list[str]:
        optional = _at(pyproject, "project", "optional-dependencies")
        found = [each for name in _FOR_TESTS for each in strings(optional.get(name))]
        found += [
            r for name in self._requirement_files() for r in requirements_in(self.path / name)
        ]
        return found + group_requirements(pyproject, _FOR_TESTS)

    def _wanted(self, pyproject: dict[str, Any], *keys: str) -> list[str]:
        """Extras or groups for tests, and those that the work changed. Never all: some conflict."""
        now, before = _at(pyproject, *keys), _at(self.earlier, *keys)
        conflicts = str(_at(pyproject, "tool", "uv").get("conflicts"))
        changed = {name for name in now if now[name] != before.get(name)}
        usable = {name for name in changed if repr(name) not in conflicts}
        return sorted(now.keys() & _FOR_TESTS | usable)

    @property
    def _python(self) -> str:
        return shlex.quote(f"{self.venv}/bin/python")

    def _pip(self) -> str:
        if self._has("pip"):
            return f"{self._python} -m pip install"
        import uv

        return f"{shlex.quote(uv.find_uv_bin())} pip install --python {self._python}"

    def _has(self, name: str) -> bool:
        return self.environment is not None and name in self.environment.names


def _at(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        document = table(document, key)
    return document
