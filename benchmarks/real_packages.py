"""python -m benchmarks.real_packages: sets real packages up while the registries are in reach."""

import pickle
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from support.command import system_path
from support.real_projects import PROJECTS, set_up

from .measuring import User

_LISTING = Path(sys.prefix, "real-packages.pickle")
_NAMES = ("iniconfig", "pyflakes", "sqlparse", "tanstack-query")
# A change to one of these may need a registry.
_MANIFESTS = ("pyproject.toml", "package.json")


class Package(NamedTuple):
    name: str
    user: User
    check: str
    work: str


def prepared() -> list[Package]:
    return [Package(*each) for each in pickle.loads(_LISTING.read_bytes())]


def user_with_system_tools(scratch: Path) -> User:
    user = User(scratch)
    user.env["PATH"] += f":{system_path(user.root / 'system')}"
    return user


def main() -> None:
    # Not in this checkout, whose settings their pytest would find above it.
    folder = Path(tempfile.mkdtemp(prefix="ouroboros-bench-", dir="/var/tmp"))
    packages = []
    for real in (each for each in PROJECTS if each.name in _NAMES):
        user = user_with_system_tools(folder)
        upgrade = set_up(real, user, user.root / "releases")
        code = [name for name in upgrade.written if Path(name).name not in _MANIFESTS]
        packages.append((real.name, user, real.check, replace(upgrade, written=code).script))
    _LISTING.write_bytes(pickle.dumps(packages))


if __name__ == "__main__":
    main()
