"""Runs a run's checks after it has stopped: on its work merged with the folder as it is now."""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, asynccontextmanager

from ....kernel.context import Context
from ....kernel.errors import Refused
from ....kernel.evaluation.checker import Checker
from ....kernel.evaluation.verdicts import CheckResult
from ....kernel.redaction.project import learn_project_secrets
from ....kernel.seed.model import Check
from ....kernel.text import one_line, printable
from ....kernel.tree.run import Run
from ..run_settings import settings_for
from .places import copies_of
from .screening import RunCheck, guards_of, has_held_on

_OUTPUT_LINES = 6


@asynccontextmanager
async def checking(context: Context, run: Run) -> AsyncGenerator[RunCheck]:
    """Copies are made only once a check is asked for."""
    checker: Checker | None = None

    async def check_on(check: Check, commit: str) -> CheckResult:
        nonlocal checker
        if checker is None:
            learn_project_secrets(run.project.root)
            timeout = settings_for(context, run.options, run.options.flags).check_timeout
            checker = Checker(await stack.enter_async_context(copies_of(context, run)), timeout)
        return await checker.run(check, commit)

    async with AsyncExitStack() as stack:
        yield check_on


async def require_checks_hold(run: Run, merged: str, check_on: RunCheck, where: str) -> None:
    """Whatever holds on the work that is offered must hold on `merged` too."""
    tops = (node for node in run.tree.nodes.values() if node.decides_the_run)
    held = [node for node in tops if node.verdict and node.verdict.check == "held"]
    for node in {node.id: node for node in [*held, *guards_of(run)]}.values():
        assert node.check
        result = await check_on(node.check, merged)
        if result.outcome == "held":
            continue
        if has_held_on(node, run.offered) or (
            (await check_on(node.check, run.offered)).outcome == "held"
        ):
            output = printable(result.output).strip().splitlines()[-_OUTPUT_LINES:]
            headline = (
                f"Nothing was applied: merged with {where}, the work fails the check of "
                f"{node.id} ({one_line(node.criterion.description, 80)}): {result.problem}."
            )
            raise Refused(
                "\n".join([headline, *(f"  | {line[:200]}" for line in output)]),
                f"Mend that and apply again, or take it as it is: ooo apply {run.id} --force",
            )
