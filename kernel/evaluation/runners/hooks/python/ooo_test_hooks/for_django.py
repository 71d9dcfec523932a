"""Django imports the project before it has a suite. The tests themselves are unittest's."""

from __future__ import annotations

from typing import Any

from .record import awaiting_tests


def patch(module: Any) -> None:
    utility = module.ManagementUtility
    utility.execute = awaiting_tests("django", utility.execute, _runs_tests)


def _runs_tests(utility: Any) -> bool:
    return list(utility.argv[1:2]) == ["test"] and not {"-h", "--help"} & set(utility.argv)
