"""Stops a run before it spends, where a project's own command fails only because of the copy."""

from ...kernel.process.denials import DENIAL_ADVICE
from ...kernel.text import one_line
from ...kernel.tree.nodes import Node
from .left_out import GuardCannotRun, require_nothing_missing
from .workbench import Workbench


async def require_fair_failure(bench: Workbench, node: Node) -> None:
    assert node.check
    run, settings = bench.run, bench.settings
    failure = await bench.evaluator.check(node.check, run.base)
    if failure.outcome == "held":
        return
    if bench.copies:
        await require_nothing_missing(bench.copies, node.check, run.base, settings.check_timeout)
    # Known already, the user has been told with these settings, and has resumed all the same.
    denial = (node.id, settings.allow_read or "", settings.allow_write or "")
    if failure.denial and denial not in run.denials:
        await bench.journal.record("run.denied", denial=denial)
        command = one_line(node.check.command or "", 80)
        raise GuardCannotRun(
            f"Before any work, the project's `{command}` fails with: {failure.denial}.",
            f"{DENIAL_ADVICE}. If it fails outside the sandbox too, resume with no change.",
        )
