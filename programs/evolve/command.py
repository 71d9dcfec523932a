"""`ooo evolve`: makes one generation of a lineage."""

from dataclasses import replace

from ...kernel.context import Context, Result
from ...kernel.errors import EXIT_NOT_PASSED, EXIT_OK
from ...kernel.settings import Value
from ...kernel.text import one_line
from ..sessions.flags import given_flags
from ..sessions.stopping import Stopped, until_stopped
from .generations import Generation
from .report import last_generation_json, report_step
from .starting import EvolveTarget, find_or_start_lineage
from .state import LINEAGES, Lineage
from .stepping import StepOptions, Stepper


async def step(
    context: Context,
    *,
    target: str | None,
    lineage_id: str | None,
    seed: str | None,
    from_run: str | None,
    project_dir: str | None,
    no_execute: bool,
    no_qa: bool,
    sequential: bool,
    yes: bool,
    **settings: Value,
) -> Result:
    flags, named = (
        given_flags(settings),
        EvolveTarget(target, lineage_id, seed, from_run, project_dir),
    )
    id = await find_or_start_lineage(context, named, flags)
    async with LINEAGES.resume(context.store, id, flags) as journal:
        await context.link(lineage_id=id)
        stepper = Stepper(context, journal, StepOptions(no_execute, no_qa, sequential, yes))
        stepped = await until_stopped(context.user, stepper.step(), f"ooo evolve {id}")
    lineage = journal.state
    if isinstance(stepped, Stopped):
        action = "interrupted" if stepped.status == "paused" else "failed"
        result = stepped.as_result(report_step(lineage, action))
    else:
        last = lineage.generations[-1]
        report = report_step(lineage, last.action)
        result = Result(report.to_json(), _describe(lineage, stepped), exit_code_of(last))
    return replace(result, data=last_generation_json(lineage) | result.data)


def exit_code_of(generation: Generation) -> int:
    has_failed = generation.outcome and not generation.outcome.approved
    is_rejected = generation.qa and not generation.qa.passed
    is_bad = has_failed or is_rejected or generation.action == "exhausted"
    return EXIT_NOT_PASSED if is_bad else EXIT_OK


def _describe(lineage: Lineage, run_text: str) -> str:
    last = lineage.generations[-1]
    headline = f"{lineage.id}, generation {last.number}: {last.action}. {last.reason}"
    lines = [run_text, headline.strip()]
    if last.qa:
        lines.append(f"QA of the whole: {'passed' if last.qa.passed else 'not passed'}.")
        lines += [f"  - {one_line(each)}" for each in last.qa.differences]
    if lineage.status == "active":
        lines.append(f"  The next generation: ooo evolve {lineage.id}")
    return "\n".join(filter(None, lines))
