"""Sees an agent's task through its provider's outages, in the same folder and session."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace

from ..prompts import render_prompt
from .budget import Meter
from .contract import AgentSession, Task, Turn
from .patience import Waiter
from .usage import Usage


async def work_through_outages(
    work: Callable[[Task], Awaitable[Turn]],
    task: Task,
    who: str,
    meter: Meter,
) -> Turn:
    """The last try's turn, with the usage of all. If we are cancelled, the meter records that."""
    waiter = Waiter(who, meter.patience(task.criteria))
    spent, next_try, has_history = Usage(), task, task.resume is not None
    try:
        while True:
            turn = await work(next_try)
            spent += turn.usage
            if turn.was_served:
                has_history = True
                waiter.note_progress()
            if next_try is not task and next_try.resume and _has_lost_its_session(turn):
                next_try = replace(next_try, resume=None)
            elif not (
                turn.fault and meter.allows_retry(spent) and await waiter.wait_out(turn.fault)
            ):
                return replace(_blamed(turn, has_history), usage=spent)
            elif turn.was_served:
                next_try = _continued(task, turn, spent)
    except asyncio.CancelledError:
        if spent.calls:
            await meter.record(task.criteria, spent)
        raise


def _continued(task: Task, turn: Turn, spent: Usage) -> Task:
    """With the whole prompt, because some agents begin a new session without saying so."""
    prompt = render_prompt(__file__, "interrupted", prompt=task.prompt)
    session = AgentSession(turn.session_id, task.spent_before + spent) if turn.session_id else None
    return replace(task, prompt=prompt, resume=session)


def _has_lost_its_session(turn: Turn) -> bool:
    kind = turn.fault and turn.fault.kind
    return kind in ("crashed", "rejected") and not turn.was_served


def _blamed(turn: Turn, has_history: bool) -> Turn:
    """A request may be refused for what the agent put into it. The first holds nothing of that."""
    if turn.fault and turn.fault.kind in ("too_long", "rejected") and has_history:
        return replace(turn, fault=replace(turn.fault, kind="crashed"))
    return turn
