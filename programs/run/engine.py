"""The main loop. It asks the run's state what is left to do, so a new run and a resumed one
are the same thing.
"""

import asyncio

from ...kernel.process.tasks import end_tasks
from ...kernel.runtimes.budget import OverBudget
from ...kernel.runtimes.contract import Unavailable
from .attempts import carry_out
from .final_tree import check_final_tree
from .schedule import Assignment, next_assignment
from .workbench import Workbench


async def drive(bench: Workbench) -> None:
    while True:
        await bench.journal.checkpoint()
        await _work(bench)
        await check_final_tree(bench)
        if next_assignment(bench.run.tree, [], bench.run.options) is None:
            break
    for node in bench.run.tree.nodes.values():
        was_worked_on = node.attempts and node.decides_the_run and node.source != "project"
        if was_worked_on and node.verdict and node.verdict.status == "passed":
            await bench.evaluator.memory.remember_pass(node, node.verdict, bench.run.id)


async def _work(bench: Workbench) -> None:
    """Start each attempt as soon as it may start, until none may."""
    active: dict[asyncio.Task[None], Assignment] = {}
    brake: OverBudget | Unavailable | None = None
    try:
        while True:
            while not brake and (
                found := next_assignment(bench.run.tree, active.values(), bench.run.options)
            ):
                active[asyncio.create_task(carry_out(bench, found.criteria))] = found
            if not active:
                break
            done, _ = await asyncio.wait(active, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                del active[task]
                try:
                    task.result()
                except (OverBudget, Unavailable) as error:
                    # The attempts under way are paid for, so they may finish.
                    brake = brake or error
    finally:
        await end_tasks(active)
    if brake:
        raise brake
