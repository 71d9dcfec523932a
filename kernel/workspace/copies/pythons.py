"""Chooses the Python environments that a copy borrows, and which of them is the project's."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_name

from ..paths import folder_of, folders_above
from ..surroundings import Surroundings
from ..toolchains import read_toml, table
from .own_code import OwnCode, own_code
from .python_environments import PythonEnvironment, python_on_path, read_venv, venv_kept_elsewhere
from .requirements import PYTHON_FILE

Origin = Literal["project", "active", "path"]
"""It was made for the project, or the user has activated it, or it is just the one on PATH."""

_DECLARED_NAME = re.compile(r"""(?m)(?:^|[(,])\s*name\s*=\s*["']?([\w.-]+)""")


@dataclass(frozen=True)
class BorrowedPython:
    environment: PythonEnvironment
    own: OwnCode
    origin: Origin
    folder: str
    """Of the Python project that it serves, from the root."""
    path: str | None
    """From the root. None for one outside the project."""


async def find_pythons(
    surroundings: Surroundings,
    venvs: Sequence[str],
    dependency_files: Collection[str],
    files: Collection[str],
) -> list[BorrowedPython]:
    """Of those that serve one folder, the first is the one that commands get."""
    project = surroundings.project
    confinement = surroundings.confinement.widened(readable=[project.root])
    folders = {folder_of(path) for path in filter(PYTHON_FILE.search, dependency_files)}
    names = {name: each for each in folders if (name := declared_name(project.root / each))}

    def borrowed(
        environment: PythonEnvironment, origin: Origin, path: str | None
    ) -> BorrowedPython:
        above = folders_above(folder_of(path)) if path else []
        folder = next((each for each in above if each in folders), project.prefix)
        own = own_code(environment.of_project(project.root, names), project.root, files)
        return BorrowedPython(environment, own, origin, folder, path)

    found: list[BorrowedPython] = []
    for path in sorted(venvs, key=lambda path: _rank(project.root / path)):
        if environment := await read_venv(project.root / path, path, confinement):
            found.append(borrowed(environment, "project", path))
    has_own = any(project.prefix.startswith(each.folder) for each in found)
    for prefix, origin in _outside_candidates(project.folder):
        if prefix is None:
            outside = None if has_own else await python_on_path(project.folder, confinement)
        else:
            outside = await read_venv(prefix, f"the Python environment {prefix}", confinement)
        is_inside = outside and outside.prefix and outside.prefix.is_relative_to(project.root)
        if outside and not is_inside:
            chosen = borrowed(outside, origin, None)
            # The active one may only be where Ouroboros itself is installed.
            if not has_own or (origin == "active" and chosen.own.distributions):
                return [chosen, *found]
    return found


def declared_name(folder: Path) -> str | None:
    pyproject = read_toml(folder / "pyproject.toml")
    tables = table(pyproject, "project"), table(table(pyproject, "tool"), "poetry")
    names = [str(each["name"]) for each in tables if "name" in each]
    for file in filter(Path.is_file, (folder / "setup.cfg", folder / "setup.py")):
        names += _DECLARED_NAME.findall(file.read_text(errors="replace"))[:1]
    return canonicalize_name(names[0]) if names else None


def _outside_candidates(folder: Path) -> list[tuple[Path | None, Origin]]:
    """None stands for the Python on PATH."""
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    named: list[tuple[str | Path | None, Origin]] = [
        (os.environ.get("UV_PROJECT_ENVIRONMENT"), "project"),
        (os.environ.get("VIRTUAL_ENV"), "active"),
        (None if is_base else os.environ.get("CONDA_PREFIX"), "active"),
        (venv_kept_elsewhere(folder), "project"),
    ]
    found: list[tuple[Path | None, Origin]] = [(folder / p, origin) for p, origin in named if p]
    return [*found, (None, "path")]


def _rank(venv: Path) -> tuple[bool, bool, bool]:
    """The one in use, then those with the usual names."""
    in_use = {os.path.realpath(each) for each in os.environ.get("PATH", "").split(os.pathsep)}
    return os.path.realpath(venv / "bin") not in in_use, venv.name != ".venv", venv.name != "venv"
