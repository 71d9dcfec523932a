"""Stops a run before it spends, where a project's own command fails in the copy for our sake.

It would count as failing before the work, and so guard nothing.
"""

from collections.abc import Collection

from ...kernel.errors import EXIT_PAUSED, OuroborosError
from ...kernel.evaluation.ports import check_commit
from ...kernel.process.denials import DENIAL_ADVICE
from ...kernel.runs import Node
from ...kernel.text import listed, one_line
from ...kernel.workspace.copies import INCLUDE_FILE, include_line
from .workbench import Workbench

# Each takes a run of the command to rule out. Where more are withheld, all are named.
_MOST_TRIED_APART = 8


class GuardCannotRun(OuroborosError):
    exit_code = EXIT_PAUSED


async def require_fair_failure(bench: Workbench, node: Node) -> None:
    assert node.check
    failure = await bench.evaluator.check(node.check, bench.run.base)
    if failure.outcome == "held":
        return
    command = f"`{one_line(node.check.command or '', 80)}`"
    if needed := await _needed_secrets(bench, node):
        lines = ", ".join(f"`{one_line(include_line(path))}`" for path in needed)
        raise GuardCannotRun(
            f"The project's {command} passes only with {listed(needed)}, which may be secret.",
            f"To lend that to agents and checks, add the line {lines} to "
            f"{bench.run.project.root / INCLUDE_FILE}.",
        )
    # The user has been told once with these settings, and has resumed all the same.
    denial = (node.id, bench.settings.allow_read or "", bench.settings.allow_write or "")
    if failure.denial and denial not in bench.run.denials:
        await bench.journal.record("run.denied", denial=denial)
        raise GuardCannotRun(
            f"Before any work, the project's {command} fails with: {failure.denial}.",
            f"{DENIAL_ADVICE}. If it fails outside the sandbox too, resume with no change.",
        )


async def _needed_secrets(bench: Workbench, node: Node) -> list[str]:
    """Tried on the user's unchanged code alone. What it prints then is shown to nobody."""
    copies = bench.copies

    async def holds_with(secrets: Collection[str]) -> bool:
        assert copies and node.check
        lending, timeout = copies.with_secrets(secrets), bench.settings.check_timeout
        return (await check_commit(lending, node.check, bench.run.base, timeout)).outcome == "held"

    needed = list(copies.environment.withheld) if copies else []
    if not needed or not await holds_with(needed):
        return []
    for path in list(needed) if len(needed) <= _MOST_TRIED_APART else ():
        if (rest := [each for each in needed if each != path]) and await holds_with(rest):
            needed = rest
    return needed
