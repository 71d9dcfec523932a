"""Decides which of a Python project's extras, groups and requirements files to install.

Never all of them: those for docs or other platforms are slow to install, and some conflict.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from .requirements import required_names

Lists = Mapping[str, list[str]]
"""Requirements, by the name of their extra, group or file."""

_FOR_TESTS = re.compile(
    r"""dev | develop | development | tests? | testing
      | ((dev|test)[-_])?requirements([-_.](dev|tests?))?\.txt
      | requirements/(base|dev|tests?)\.txt | tests?/requirements\.txt""",
    re.VERBOSE,
)
_NO_LIBRARY = re.compile(
    r"""ruff | black | isort | flake8.* | pylint | mypy | pyright | ty | types-.* | bandit | tox.*
      | nox | pre-commit | build | twine | wheel | pip-tools | hatch | sphinx.* | mkdocs.*
      | ipython | ipdb | bump.* | coverage | codespell""",
    re.VERBOSE,
)
_FOR_DOCS = re.compile(r"(^|[-_/])(docs?|documentation)($|[-_./])")


@dataclass(frozen=True)
class Needs:
    installed: Collection[str]
    """The distributions in the user's environment."""
    is_set_up: bool
    """That environment is the one in which the user works on this project."""

    def among(self, now: Lists, before: Lists) -> list[str]:
        """`before` is how the lists were without the work."""
        wanted = {name for name in now if self._is_wanted(name, now[name], before.get(name, []))}
        if not self.is_set_up:
            wanted |= _for_tests(now)
        return sorted(wanted)

    def _is_wanted(self, name: str, now: list[str], before: list[str]) -> bool:
        earlier = required_names(before)
        missing = earlier.difference(self.installed)
        if self.is_set_up and earlier and not missing:
            # Even if it is unchanged: its pins must hold beside what is new.
            return True
        if now == before or _FOR_DOCS.search(name):
            return False
        if name == "requirements.txt" or not earlier:
            return True
        is_unused = len(missing) > len(earlier) / 2
        return not is_unused and bool(_names(now) - _names(before))


def _for_tests(names: Collection[str]) -> set[str]:
    """If there is a file for tests, the one for development is skipped: it only pins tools."""
    found = set(filter(is_for_tests, names))
    has_own_file = any("test" in name and name.endswith(".txt") for name in found)
    return {name for name in found if not (has_own_file and "dev" in name)}


def is_for_tests(name: str) -> bool:
    return bool(_FOR_TESTS.fullmatch(name))


def libraries_among(requirements: list[str]) -> set[str]:
    """Of development requirements, those that tests could import."""
    return {name for name in required_names(requirements) if not _NO_LIBRARY.fullmatch(name)}


def _names(requirements: list[str]) -> set[str]:
    """Also of those for some systems only. A path, an address or an option stands for itself."""
    plain = (each.partition(";")[0] for each in requirements)
    return {next(iter(required_names([each])), each) for each in plain}
