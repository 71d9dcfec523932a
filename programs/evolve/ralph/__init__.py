"""`ooo ralph`: repeats `evolve`. Its state is kept in the lineage, so any call can resume it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from ....kernel.context import Context, Result
from ....kernel.errors import EXIT_NOT_PASSED, EXIT_OK, EXIT_PAUSED
from ....kernel.runtimes.patience import time_budget
from ....kernel.settings import Value
from ....kernel.text import one_line
from ....kernel.tree.records import RUNS
from ...sessions.flags import given_flags
from ..convergence import best_generation
from ..events import LoopStarted, LoopStopped
from ..generations import Generation
from ..report import StepReport, lineage_json
from ..starting import EvolveTarget, find_or_start_lineage
from ..state import LINEAGES, Lineage
from ..stepping import StepOptions
from .stopping import EXPLANATIONS, RESUMABLE, LoopReport, StopReason, loop_status, stop_reason

_EXIT_CODES = {"completed": EXIT_OK, "paused": EXIT_PAUSED, "failed": EXIT_NOT_PASSED}


async def loop(
    context: Context,
    *,
    target: str | None,
    lineage_id: str | None,
    seed: str | None,
    from_run: str | None,
    same_options: bool,
    project_dir: str | None,
    no_execute: bool,
    no_qa: bool,
    sequential: bool,
    yes: bool,
    **settings: Value,
) -> Result:
    flags, named = (
        given_flags(settings),
        EvolveTarget(target, lineage_id, seed, from_run, project_dir, same_options),
    )
    id = await find_or_start_lineage(context, named, flags)
    async with LINEAGES.resume(context.store, id, flags) as journal:
        # A new Seed starts a new loop: what a paused loop achieved was for the old Seed.
        if journal.state.loop_began_after is None or journal.state.is_amended:
            began_after = len(journal.state.generations) - (journal.state.status != "active")
            await journal.record(LoopStarted(loop_began_after=began_after))
    await context.link(lineage_id=id)
    looping = _Loop(context, journal.state, StepOptions(no_execute, no_qa, sequential, yes))
    reason = await looping.run()
    if reason not in RESUMABLE:
        await looping.end(reason)
    return await looping.result(reason)


@dataclass
class _Loop:
    context: Context
    lineage: Lineage
    options: StepOptions

    @property
    def made(self) -> Sequence[Generation]:
        return self.lineage.generations[self.lineage.loop_began_after :]

    async def run(self) -> StopReason:
        settings, clock = self.lineage.settings(self.context), asyncio.get_running_loop()
        deadline = clock.time() + settings.timeout
        while not (reason := stop_reason(self.made, settings)):
            if any(each.action == "ontology_stable" for each in self.made):
                self.options = self.options._replace(no_execute=False)
            limit = min(deadline, clock.time() + settings.generation_timeout)
            with time_budget(limit - clock.time()):
                stopped = await self._step(limit)
            if stopped == "interrupted" and clock.time() >= limit:
                return "wall_clock_exhausted" if limit == deadline else "iteration_timeout"
            if stopped:
                return stopped
        return reason

    async def _step(self, limit: float) -> StopReason | None:
        context, id, options = self.context, self.lineage.id, self.options._asdict()
        try:
            async with asyncio.timeout_at(limit):
                result = await context.call("evolve", "step", lineage_id=id, **options)
        except TimeoutError:
            return "interrupted"
        self.lineage = await LINEAGES.load(context.store, id)
        step = StepReport.model_validate(result.data)
        if step.action in ("interrupted", "failed"):
            return step.action
        context.user.tell(f"{id}, generation {step.generation}: {step.action}")
        return None

    async def end(self, reason: StopReason) -> None:
        context, id, best = self.context, self.lineage.id, best_generation(self.lineage)
        if best and best < len(self.lineage.generations):
            await context.call("lineage", "rewind", lineage=id, generation=best, no_apply=True)
        async with LINEAGES.resume(context.store, id) as journal:
            await journal.record(LoopStopped(stop_reason=reason))

    async def result(self, reason: StopReason) -> Result:
        lineage, best = self.lineage, best_generation(self.lineage)
        kept = lineage.generations[best - 1] if best else None
        report = LoopReport(
            status=loop_status(reason),
            stop_reason=reason,
            iterations=len(self.made),
            max_generations=lineage.settings(self.context).max_generations,
            session_id=kept and kept.run_id,
            usage=lineage.spent_besides(),
        )
        lines = [f"{lineage.id} stopped: {reason}. {EXPLANATIONS[reason]}"]
        if reason == "qa_failed" and kept and kept.qa:
            lines += [f"  - {one_line(each)}" for each in kept.qa.differences]
        if kept and kept.outcome and kept.run_id:
            run = await RUNS.load(self.context.store, kept.run_id)
            is_applied = run.applied == run.offered
            passed = f"{len(kept.outcome.passed)} of {len(kept.outcome.statuses)} passed"
            place = "applied" if is_applied else f"not applied: ooo apply {kept.run_id}"
            lines.append(f"Generation {best} is the best, with {passed}. Its work is {place}")
        lines.append(f"In all: {report.usage.describe()}.")
        if reason in RESUMABLE:
            lines.append(f"To go on: ooo ralph {lineage.id}")
        data = lineage_json(lineage) | report.to_json()
        return Result(data, "\n".join(lines), _EXIT_CODES[report.status])
