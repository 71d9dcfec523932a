"""Runs a run's checks after it has stopped: on its work merged with the folder as it is now."""

from collections.abc import AsyncGenerator, Collection
from contextlib import AsyncExitStack, asynccontextmanager

from ....kernel.context import Context
from ....kernel.evaluation.checker import Checker
from ....kernel.evaluation.examiner import Examiner
from ....kernel.evaluation.trees import Trees
from ....kernel.evaluation.verdicts import CheckResult
from ....kernel.text import one_line, printable
from ....kernel.tree.nodes import Node
from ....kernel.tree.run import Run
from ..run_settings import settings_for
from .places import copies_of
from .screening import RunCheck, checks_by, guards_of, has_held_on
from .storage import repository_of

_OUTPUT_LINES = 6


class Rechecker:
    """Copies are made only once a check is asked for."""

    def __init__(self, context: Context, run: Run, stack: AsyncExitStack) -> None:
        self._context, self._run, self._stack = context, run, stack
        self._checker: Checker | None = None

    def since(self, base: str) -> RunCheck:
        """Tests are compared with those of `base`, and judge the work as they are there."""

        async def check_on(node: Node, commit: str) -> CheckResult:
            run = self._run
            trees = Trees(repository_of(self._context.home, run.id), run.project)
            examiner = Examiner(await self._opened(), trees, base)
            return await checks_by(examiner, run)(node, commit)

        return check_on

    async def _opened(self) -> Checker:
        if self._checker is None:
            context, run = self._context, self._run
            timeout = settings_for(context, run.options, run.options.flags).check_timeout
            copies = await self._stack.enter_async_context(copies_of(context, run))
            self._checker = Checker(copies, timeout)
        return self._checker


@asynccontextmanager
async def checking(context: Context, run: Run) -> AsyncGenerator[Rechecker]:
    async with AsyncExitStack() as stack:
        yield Rechecker(context, run, stack)


async def first_failure(
    run: Run, folder: str, merged: str, rechecker: Rechecker, only: Collection[str] | None
) -> str | None:
    """Whatever holds on the work that is offered must hold on its merge with `folder` too.

    A part is held to the guards, and `only` to its own criteria. The result ends a sentence.
    """
    check_on = rechecker.since(run.base)
    tops = (node for node in run.tree.nodes.values() if node.decides_the_run)
    held = [node for node in tops if node.verdict and node.verdict.check == "held"]
    due = [node for node in held if only is None or node.id in only]
    for node in {node.id: node for node in [*due, *guards_of(run)]}.values():
        result = await rechecker.since(folder)(node, merged)
        if result.outcome == "held":
            continue
        if has_held_on(node, run.offered) or (
            (await check_on(node, run.offered)).outcome == "held"
        ):
            headline = (
                f"fails the check of {node.id} "
                f"({one_line(node.criterion.description, 80)}): {result.problem}."
            )
            return quoting(headline, result)
    return None


def quoting(headline: str, result: CheckResult) -> str:
    """With the end of the check's output below it."""
    output = printable(result.output).strip().splitlines()[-_OUTPUT_LINES:]
    return "\n".join([headline, *(f"  | {line[:200]}" for line in output)])
