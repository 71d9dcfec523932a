"""`ooo report`."""

from ....kernel.context import Context, Result
from ....kernel.redaction.project import learn_project_secrets
from ....kernel.tree.records import RUNS
from ....kernel.tree.report import observe_run
from ....kernel.workspace.placements import other_machine_of
from ..delivery.finding import find_run
from ..delivery.storage import repository_of
from .diffs import file_diffs
from .evidence import evidence_of
from .timeline import timeline_of
from .writing import RunDetails, format_for, write_report


async def page(
    context: Context, *, run: str | None, format: str | None, output: str | None
) -> Result:
    state = await observe_run(
        context.store, await find_run(context, run or "latest", anywhere=True)
    )
    learn_project_secrets(state.project.root)
    format, details = format_for(format, output), None
    if format == "html":
        repository = repository_of(context.home, state.id)
        has_files = not (state.cleaned or await other_machine_of(context.store, state.id))
        details = RunDetails(
            state,
            timeline_of(await context.store.replay(RUNS.stream(state.id))),
            await file_diffs(repository, state.base, state.head) if has_files else None,
        )
    written = write_report(context, evidence_of(state), format, output, state.usage, details)
    return Result({"session_id": state.id, **written.data}, written.text)
