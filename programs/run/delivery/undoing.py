"""Takes applied work back out of the user's folder, and keeps what they have done since."""

from collections.abc import Sequence

from ....kernel.context import Context
from ....kernel.errors import Refused
from ....kernel.text import one_line
from ....kernel.tree.events import RunUndone
from ....kernel.tree.run import Run
from ....kernel.workspace.applying import Edit, merge_with_disk
from ....kernel.workspace.merging import merge
from ....kernel.workspace.origin import origin_of
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.snapshots import take_snapshot
from ....kernel.workspace.transaction.plan import Attributes
from .applying import applied_event
from .clearance import require_clearance
from .finding import require_folder
from .folder import TRIES, FolderEvent, KeepsChanging, change_folder, changed_paths
from .rechecking import checking
from .storage import work_of


async def undo_runs(context: Context, runs: Sequence[Run], keeping: Run | None = None) -> list[str]:
    """Reverse every apply of these runs, given oldest first, in one transaction.

    The caller owns the runs and holds the folder. `keeping` is a run whose work the first of them
    carried into the folder, and which is to stay there. The later work may have mended it, so
    it needs a clearance of its own. Returns the paths changed.
    """
    host = keeping or runs[0]
    project, repository = runs[0].project, work_of(context.home, host)
    await require_folder(context, runs[0])
    for run in (each for each in runs if each is not host):
        for each in run.applications:
            for tree in (each.before, each.after):
                await work_of(context.home, run).copy_commit(repository.path / "objects", tree)
    newest_first = [each for run in runs for each in run.applications][::-1]
    edits = [Edit(each.after, each.before) for each in newest_first]
    remembered = {row[0]: Attributes(*row[1:]) for each in newest_first for row in each.attributes}
    events = [FolderEvent(run.id, RunUndone()) for run in runs]
    if keeping and (kept := await _with_work_of(keeping, repository, edits[-1].after)):
        async with checking(context, keeping) as checks:
            await require_clearance(context, keeping, repository, kept, checks, force=False)
        paths = await changed_paths(project, repository, kept)
        events.append(await applied_event(keeping, repository, keeping.head, kept, paths))
        edits[-1] = Edit(edits[-1].before, kept.after)
    for _ in range(TRIES):
        snapshot = await take_snapshot(project, repository, context.home, host.seed.artifacts)
        edit = await merge_with_disk(repository, project.root, edits, snapshot)
        paths = await changed_paths(project, repository, edit)
        if not paths:
            await _refuse_on_another_branch(runs[0])
        if await change_folder(context, project, repository, edit, events, remembered):
            return paths
    raise KeepsChanging(project)


async def _refuse_on_another_branch(run: Run) -> None:
    """Recorded as undone here, the work could no longer be undone where it was committed."""
    now = await origin_of(run.project)
    if run.origin and run.origin.branch != now.branch:
        raise Refused(
            f"Nothing was changed: {one_line(now.name)} has none of the work of {run.id}.",
            f"Switch to the branch that has it. The run began on {one_line(run.origin.name)}.",
        )


async def _with_work_of(run: Run, repository: Repository, folder: str) -> Edit | None:
    merged = await merge(repository, base=run.applied or run.base, ours=folder, theirs=run.head)
    return Edit(folder, merged.tree) if merged.tree else None
