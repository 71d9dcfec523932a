"""Where things lie in a copy's `place`, the folder that holds all that belongs to it."""

import os
from pathlib import Path

from ..project import Project

OUTSIDE_PYTHON = "/python"
"""In place of a path from the root: the Python environment that lies outside the project."""


def root_in(place: Path, project: Project) -> Path:
    """Under the same names as at home, for `../x`, and since tools name a project by its folder."""
    return place / "tree" / project.root.relative_to("/")


def path_in(place: Path, project: Project, path: str) -> Path:
    return place / "python" if path == OUTSIDE_PYTHON else root_in(place, project) / path


def is_real(folder: Path) -> bool:
    """A folder that no link leads to, so that what we do in it stays in the copy."""
    return folder.is_dir() and os.path.realpath(folder) == str(folder)


def make_parent(path: Path) -> bool:
    """False where the work has put a file or a link in place of a folder above it."""
    there = next(each for each in path.parents if os.path.lexists(each))
    if not is_real(there):
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    return True
