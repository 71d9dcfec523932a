"""`ooo diff`."""

from ....kernel.context import Context, Result
from ....kernel.redaction.project import learn_project_secrets
from ....kernel.text import listed, one_line
from ....kernel.tree.records import RUNS
from ....kernel.tree.report import observe_run
from ....kernel.workspace.origin import follow_moved_objects
from ...run.changed_files import changed_files, stat_lines
from ...run.delivery.finding import renamed_project
from ...run.delivery.storage import work_of
from ..choosing import run_to_show, with_parts
from .patches import patch_of
from .selection import criterions_work, whole_work


async def show(context: Context, *, run: str | None, criterion: str | None, stat: bool) -> Result:
    state = await observe_run(
        context.store, await run_to_show(context, run or "latest", anywhere=False)
    )
    repository = work_of(context.home, state)
    if renamed := await renamed_project(context, state):
        follow_moved_objects(repository, state.project, renamed)
    learn_project_secrets((renamed or state.project).root)
    if criterion is None:
        work = whole_work(state)
    else:
        history = await RUNS.history(context.store, state.id)
        work = criterions_work(state, history, criterion, with_parts(state, criterion))
    files = await changed_files(repository, work.edits)
    data = {
        "session_id": state.id,
        "criterion": criterion,
        "landed": work.has_landed,
        "note": work.note,
        "files": [file._asdict() for file in files],
    }
    if work.note:
        context.user.tell(work.note)
    shown = state.nodes(with_parts(state, criterion) if criterion else state.tree.nodes)
    if workers := dict.fromkeys(one_line(node.worker) for node in shown if node.worker):
        context.user.tell(f"Worked on by {listed(workers)}.")
    if stat:
        return Result(data, "\n".join(stat_lines(files)) if files else "", form="patch")
    patch = await patch_of(repository, work.edits)
    if patch.is_redacted:
        context.user.tell("Secrets are left out of this diff. `ooo apply` takes the work whole.")
    data |= {"patch": patch.exact, "redacted": patch.is_redacted}
    return Result(data, patch.readable.removesuffix("\n"), form="patch", piped=patch.exact)
