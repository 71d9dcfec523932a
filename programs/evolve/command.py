"""`ooo evolve`: makes one generation of a lineage."""

from dataclasses import replace
from typing import Any

from ...kernel.context import Context, Result
from ..sessions import given_flags, holding_session, until_stopped
from .starting import lineage_for
from .state import Lineage
from .stepping import Stepper

_ACTIONS = {"paused": "interrupted", "failed": "failed"}


async def step(context: Context, *, target: str | None, **options: Any) -> Result:
    id = await lineage_for(context, target, options)
    async with holding_session(context, Lineage, id, given_flags(options)) as journal:
        await context.link(lineage_id=id)
        steering = {name: options[name] for name in ("no_execute", "no_qa", "sequential", "yes")}
        stepper = Stepper(context, journal, **steering)
        result = await until_stopped(context, stepper.step(), stepper.report, f"ooo evolve {id}")
    action = _ACTIONS.get(result.data["status"]) or result.data["action"]
    return replace(result, data=result.data | {"action": action})
