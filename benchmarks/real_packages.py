"""python -m benchmarks.real_packages: sets real packages up while the registries are in reach."""

import pickle
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from support.command import system_path
from support.real_projects import PROJECTS, set_up

from .measuring import User

FOLDER = Path(sys.prefix, "real-packages")
_NAMES = ("iniconfig", "pyflakes", "sqlparse", "tanstack-query")
# A change to one of these may need a registry.
_MANIFESTS = ("pyproject.toml", "package.json")


class Package(NamedTuple):
    name: str
    user: User
    check: str
    work: str


def prepared() -> list[Package]:
    return [Package(*each) for each in pickle.loads((FOLDER / "packages.pickle").read_bytes())]


def user_with_system_tools(scratch: Path) -> User:
    user = User(scratch)
    user.env["PATH"] += f":{system_path(user.root / 'system')}"
    return user


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    packages = []
    for real in (each for each in PROJECTS if each.name in _NAMES):
        user = user_with_system_tools(FOLDER)
        upgrade = set_up(real, user, user.root / "releases")
        code = [name for name in upgrade.written if Path(name).name not in _MANIFESTS]
        packages.append((real.name, user, real.check, replace(upgrade, written=code).script))
    (FOLDER / "packages.pickle").write_bytes(pickle.dumps(packages))


if __name__ == "__main__":
    main()
