"""Finds out whether a project's own command fails only for what its copy was not lent.

It would count as failing before the work, and so guard nothing.
"""

from collections.abc import Collection

from ...kernel.errors import EXIT_PAUSED, OuroborosError
from ...kernel.evaluation.mechanical import MECHANICAL_FILE
from ...kernel.evaluation.ports import check_commit
from ...kernel.seed.model import Check
from ...kernel.text import listed, one_line
from ...kernel.workspace.copies import INCLUDE_FILE, Copies, include_line

# Each takes a run of the command to rule out. Where more are left out, all are named.
_MOST_TRIED_APART = 8


class GuardCannotRun(OuroborosError):
    exit_code = EXIT_PAUSED


async def require_nothing_missing(copies: Copies, check: Check, commit: str, timeout: int) -> None:
    """`check` has failed on `commit`, the user's own code. No output of the trials is shown."""

    async def holds_with(paths: Collection[str]) -> bool:
        return (await check_commit(copies.lending(paths), check, commit, timeout)).outcome == "held"

    needed = copies.left_out
    if not needed or not await holds_with(needed):
        return
    for path in list(needed) if len(needed) <= _MOST_TRIED_APART else ():
        if (rest := [each for each in needed if each != path]) and await holds_with(rest):
            needed = rest
    lines = ", ".join(f"`{one_line(include_line(path))}`" for path in needed)
    hint = f"To lend that to agents and checks, add the line {lines} to {INCLUDE_FILE}."
    if not set(needed) <= set(copies.environment.withheld):
        hint += f" For what is built from the sources, give `build` in {MECHANICAL_FILE} instead."
    raise GuardCannotRun(
        f"The project's `{one_line(check.command or '', 80)}` passes only with "
        f"{listed(map(one_line, needed))}, which a copy does not get unasked.",
        hint,
    )
