"""Applies a run's work to the user's folder, merged with whatever has happened there since."""

from ....kernel.context import Context
from ....kernel.errors import Refused
from ....kernel.redaction.project import learn_project_secrets
from ....kernel.text import one_line
from ....kernel.tree.events import RunApplied
from ....kernel.tree.records import RunJournal
from ....kernel.tree.run import Application, Run
from ....kernel.workspace.applying import Edit, merge_with_disk
from ....kernel.workspace.edit_plan import attributes_around
from ....kernel.workspace.lent_edits import from_lent_versions
from ....kernel.workspace.origin import Origin, origin_of
from ....kernel.workspace.own_objects import copy_borrowed_objects
from ....kernel.workspace.project import last_commit
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.snapshots import take_snapshot
from .finding import follow_project, require_folder
from .folder import TRIES, FolderEvent, KeepsChanging, change_folder, changed_paths, holding_folder
from .rechecking import Rechecker, checking, require_checks_hold
from .screening import awaits_screening, screen
from .storage import update_branch, work_of

# A user who goes on saving would otherwise never see the work.
_ROUNDS_OF_CHECKS = 2


async def apply_run(
    context: Context, journal: RunJournal, *, is_asked: bool, force: bool = False
) -> list[str]:
    """Returns the paths changed. Raises Refused, and then nothing has changed.

    Unless it `is_asked` for just now, the work goes only to the branch on which the run began.
    """
    repository = work_of(context.home, journal.state)
    await follow_project(context, journal)
    await require_folder(context, journal.state)
    async with (
        holding_folder(context, journal.state.project),
        checking(context, journal.state) as rechecker,
    ):
        await journal.catch_up()
        if not force:
            await screen_stopped(context, journal, rechecker)
        run = journal.state
        origin = run.origin if run.origin and not is_asked else await origin_of(run.project)
        for _ in range(TRIES):
            edit = await _checked_merge(context, run, origin, None if force else rechecker)
            paths = await changed_paths(run.project, repository, edit)
            event = await applied_event(run, repository, run.offered, edit, paths)
            if await change_folder(context, run.project, repository, edit, [event], {}):
                await journal.catch_up()
                return paths
    raise KeepsChanging(run.project)


async def applied_event(
    run: Run, repository: Repository, commit: str, edit: Edit, paths: list[str]
) -> FolderEvent:
    """With what is needed to undo it."""
    await copy_borrowed_objects(run.project, repository, edit, await last_commit(run.project))
    touched = (change.path for change in await repository.changes(*edit))
    around = attributes_around(run.project.root, touched)
    attributes = tuple((path, each.mode, each.user, each.group) for path, each in around.items())
    application = Application(before=edit.before, after=edit.after, attributes=attributes)
    return FolderEvent(
        run.id, RunApplied(commit=commit, paths=tuple(paths), application=application)
    )


async def screen_stopped(context: Context, journal: RunJournal, rechecker: Rechecker) -> None:
    """A run that was paused or cancelled did not get as far as its guards."""
    if awaits_screening(journal.state):
        repository = work_of(context.home, journal.state)
        await journal.record(
            *await screen(
                context.store, repository, journal.state, rechecker.since(journal.state.base)
            )
        )
        learn_project_secrets(journal.state.project.root)
        await update_branch(context.home, journal)


async def _checked_merge(
    context: Context, run: Run, origin: Origin, rechecker: Rechecker | None
) -> Edit:
    repository = work_of(context.home, run)
    # After an earlier apply of a part of the work, the folder descends from that part.
    base = run.applied if run.applied and run.applied != run.offered else run.base
    checked = [await repository.tree_id(run.offered)]
    while True:
        now = await origin_of(run.project)
        if origin.has_switched_to(now):
            raise Refused(
                f"Nothing was applied: the work is for {one_line(origin.name)}, "
                f"and your folder is now on {one_line(now.name)}.",
                f"`ooo apply {run.id}` brings it to the branch that you are on.",
            )
        snapshot = await take_snapshot(run.project, repository, context.home, run.seed.artifacts)
        work = [await from_lent_versions(repository, run.project.root, Edit(base, run.offered))]
        edit = await merge_with_disk(repository, run.project.root, work, snapshot)
        is_settled = edit.after in (edit.before, *checked) or len(checked) > _ROUNDS_OF_CHECKS
        if rechecker is None or is_settled:
            return edit
        context.user.tell("Your folder has changed since the run, so the checks run on the merge.")
        merged = await repository.commit(edit.after, snapshot, "The work, merged with the folder")
        where = f"your folder on {one_line(now.name)}" if run.project.git_dir else "your folder"
        await require_checks_hold(run, snapshot, merged, rechecker, where)
        checked.append(edit.after)
