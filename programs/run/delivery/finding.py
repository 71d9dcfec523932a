"""From what the user typed to a run, and from a run to its project as it is named now."""

from collections.abc import AsyncIterator
from pathlib import Path

from ....kernel.context import Context
from ....kernel.errors import Refused
from ....kernel.tree.events import RunMoved
from ....kernel.tree.records import RunJournal
from ....kernel.tree.run import Run
from ....kernel.workspace.folders import identity_of
from ....kernel.workspace.history import Here, ids_in_project
from ....kernel.workspace.origin import follow_moved_objects, holds_most_of, is_another_project
from ....kernel.workspace.placements import other_machine_of, require_here
from ....kernel.workspace.project import Project, find_project
from ..lookup import resolve_run
from .folder import transactions_of
from .storage import repository_of


def project_run_ids(context: Context) -> AsyncIterator[str]:
    """This machine's, newest first."""
    return ids_in_project(context.store, "run", context.cwd)


async def find_run(
    context: Context, given: str, folder: Path | None = None, *, anywhere: bool = False
) -> str:
    """`latest` is this project's, or that of `folder`. What a kill has left open is ended first."""
    await transactions_of(context).settle_all()
    return await resolve_run(context, given, folder, anywhere=anywhere)


async def follow_project(context: Context, journal: RunJournal) -> None:
    """If the run's project has been renamed, and the user stands in it, record its new name."""
    await require_here(context.store, journal.state.id)
    old = journal.state.project
    new = await renamed_project(context, journal.state)
    if new is None:
        return
    follow_moved_objects(repository_of(context.home, journal.state.id), old, new)
    await transactions_of(context).settle(new.root, formerly=old.root)
    await journal.catch_up()
    await journal.record(RunMoved(project=new))
    context.user.tell(f"{old.folder} is now {new.folder}.")


async def require_folder(context: Context, run: Run) -> None:
    """A folder that was made anew, as by a clone, must still be the same project."""
    root, repository = run.project.root, repository_of(context.home, run.id)
    hint = "If the project has moved, change into it and repeat the command with the run's id."
    if not root.is_dir():
        raise Refused(f"Nothing was changed: the folder {root} is gone.", hint)
    is_anew = run.origin and run.origin.identity not in ("", identity_of(root))
    if is_anew and await is_another_project(run.project, repository, run.base):
        raise Refused(f"Nothing was changed: {root} now holds another project.", hint)


async def renamed_project(context: Context, run: Run) -> Project | None:
    if await other_machine_of(context.store, run.id):
        return None
    here, old = Here.at(context.cwd), run.project
    root = here.root_of(old.root, run.origin.identity if run.origin else "")
    if root == old.root and root.is_dir():
        return None
    is_certain = root != old.root
    found = await find_project(root if is_certain else context.cwd, context.home)
    if found is None or (old.git_dir and not found.git_dir):
        return None
    if is_certain:
        return found.but(prefix=old.prefix) if found.root == root else None
    # Moved to another disk, or cloned anew: only its files can tell.
    is_alike = await holds_most_of(found, repository_of(context.home, run.id), run.base)
    return found.but(prefix=old.prefix) if is_alike else None
