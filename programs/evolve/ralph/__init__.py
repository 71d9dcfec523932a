"""`ooo ralph`: repeats `evolve`. All of its state is the lineage's, so any call goes on with it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ....kernel.context import Context, Result
from ....kernel.errors import EXIT_NOT_PASSED, EXIT_OK, EXIT_PAUSED
from ....kernel.text import one_line
from ...sessions import given_flags, holding_session, load_session
from ..starting import lineage_for
from ..state import Generation, Lineage, best_generation
from .stopping import EXPLANATIONS, SUCCESSES, stop_reason

# These leave a generation unfinished, and the loop with it.
_RESUMABLE = ("interrupted", "iteration_timeout", "wall_clock_exhausted", "failed")


async def loop(context: Context, *, target: str | None, **options: Any) -> Result:
    id = await lineage_for(context, target, options)
    async with holding_session(context, Lineage, id, given_flags(options)) as journal:
        # What a stopped loop achieved says nothing of a Seed that was given since.
        if journal.state.loop_began_after is None or journal.state.is_amended:
            began_after = len(journal.state.generations) - (journal.state.status != "active")
            await journal.record("lineage.loop.started", loop_began_after=began_after)
    await context.link(lineage_id=id)
    steering = {name: options[name] for name in ("no_execute", "no_qa", "sequential", "yes")}
    looping = _Loop(context, journal.state, steering)
    reason = await looping.until_stopped()
    if reason not in _RESUMABLE:
        await looping.end(reason)
    return looping.result(reason)


@dataclass
class _Loop:
    context: Context
    lineage: Lineage
    steering: dict[str, bool]

    @property
    def made(self) -> Sequence[Generation]:
        return self.lineage.generations[self.lineage.loop_began_after :]

    async def until_stopped(self) -> str:
        settings, clock = self.lineage.settings(self.context), asyncio.get_running_loop()
        deadline = clock.time() + settings.timeout
        while not (reason := stop_reason(self.made, settings)):
            if any(each.action == "ontology_stable" for each in self.made):
                self.steering["no_execute"] = False
            limit = min(deadline, clock.time() + settings.generation_timeout)
            stopped = await self._step(limit)
            if stopped == "interrupted" and clock.time() >= limit:
                return "wall_clock_exhausted" if limit == deadline else "iteration_timeout"
            if stopped:
                return stopped
        return reason

    async def _step(self, limit: float) -> str | None:
        context, id = self.context, self.lineage.id
        try:
            async with asyncio.timeout_at(limit):
                step = await context.call("evolve", "step", lineage_id=id, **self.steering)
        except TimeoutError:
            return "interrupted"
        self.lineage = await load_session(context.store, Lineage, id)
        data = step.data
        if data["action"] in ("interrupted", "failed"):
            return data["action"]
        context.user.tell(f"{id}, generation {data['generation']}: {data['action']}")
        return None

    async def end(self, reason: str) -> None:
        context, id, best = self.context, self.lineage.id, best_generation(self.lineage)
        if best and best < len(self.lineage.generations):
            await context.call("lineage", "rewind", lineage=id, generation=best, no_apply=True)
        async with holding_session(context, Lineage, id, {}) as journal:
            await journal.record("lineage.loop.stopped", loop_began_after=None, stop_reason=reason)

    def result(self, reason: str) -> Result:
        lineage, best = self.lineage, best_generation(self.lineage)
        kept = lineage.generations[best - 1] if best else None
        exit_code = EXIT_OK if reason in SUCCESSES else EXIT_NOT_PASSED
        if reason in _RESUMABLE and reason != "failed":
            exit_code = EXIT_PAUSED
        data = lineage.report() | {
            "status": {EXIT_OK: "completed", EXIT_PAUSED: "paused"}.get(exit_code, "failed"),
            "stop_reason": reason,
            "iterations": len(self.made),
            "max_generations": lineage.settings(self.context).max_generations,
            "session_id": kept and kept.run_id,
        }
        lines = [f"{lineage.id} stopped: {reason}. {EXPLANATIONS[reason]}"]
        if reason == "qa_failed" and kept and kept.qa:
            lines += [f"  - {one_line(each)}" for each in kept.qa["differences"]]
        if kept and kept.outcome:
            passed = f"{len(kept.outcome.passed)} of {len(kept.outcome.statuses)} passed"
            place = "applied" if kept.outcome.approved else f"not applied: ooo apply {kept.run_id}"
            lines.append(f"Generation {best} is the best, with {passed}. Its work is {place}")
        lines.append(f"In all: {lineage.spent_besides().describe()}.")
        if reason in _RESUMABLE:
            lines.append(f"To go on: ooo ralph {lineage.id}")
        return Result(data, "\n".join(lines), exit_code)
