"""Applies a run's work to the user's folder, merged with whatever has happened there since."""

from contextlib import nullcontext

from ....kernel.context import Context
from ....kernel.errors import Refused
from ....kernel.redaction.project import learn_project_secrets
from ....kernel.text import one_line
from ....kernel.tree.events import RunApplied
from ....kernel.tree.records import RunJournal
from ....kernel.tree.run import Application, Run
from ....kernel.workspace.applying import ApplyConflict, Edit, merge_with_disk
from ....kernel.workspace.edit_plan import attributes_around
from ....kernel.workspace.lent_edits import from_lent_versions
from ....kernel.workspace.origin import Origin, origin_of
from ....kernel.workspace.own_objects import copy_borrowed_objects
from ....kernel.workspace.project import last_commit
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.snapshots import take_snapshot
from .clearance import NotCleared, require_clearance
from .finding import follow_project, require_folder
from .folder import (
    TRIES,
    Clash,
    FolderEvent,
    KeepsChanging,
    change_folder,
    changed_paths,
    holding_folder,
)
from .listeners import heard_by_listeners
from .parts import Choice, Part, part_of
from .rechecking import Rechecker, checking, first_failure
from .screening import awaits_screening, screen
from .storage import update_branch, work_of

# A user who goes on saving would otherwise never see the work.
_ROUNDS_OF_CHECKS = 2


async def apply_run(
    context: Context,
    journal: RunJournal,
    *,
    is_asked: bool,
    force: bool = False,
    choice: Choice | None = None,
) -> list[str]:
    """Returns the paths changed. Raises Refused, and then nothing has changed.

    Unless it `is_asked` for just now, the work goes only to the branch on which the run began.
    With a `choice`, only that part of it does.
    """
    repository = work_of(context.home, journal.state)
    await follow_project(context, journal)
    await require_folder(context, journal.state)
    async with (
        # Otherwise the run has just ended, and its listeners are still there.
        heard_by_listeners(context, journal) if is_asked else nullcontext(),
        holding_folder(context, journal.state.project),
        checking(context, journal.state) as rechecker,
    ):
        await journal.catch_up()
        if not force:
            await screen_stopped(context, journal, rechecker)
        run = journal.state
        origin = run.origin if run.origin and not is_asked else await origin_of(run.project)
        part = await part_of(context, run, choice) if choice else None
        for _ in range(TRIES):
            edit = await _checked_merge(context, run, part, origin, None if force else rechecker)
            try:
                await require_clearance(context, run, repository, edit, rechecker, force)
            except NotCleared as refusal:
                raise _not_cleared(run, refusal) from None
            paths = await changed_paths(run.project, repository, edit)
            commit, criteria = part or (run.offered, ())
            event = await applied_event(run, repository, commit, edit, paths, criteria)
            if await change_folder(context, run.project, repository, edit, [event], {}):
                await journal.catch_up()
                return paths
    raise KeepsChanging(run.project)


async def preview_apply(context: Context, journal: RunJournal, choice: Choice | None) -> Edit:
    """What an apply would do to the folder if its checks held. None of them is run."""
    await follow_project(context, journal)
    run = journal.state
    await require_folder(context, run)
    part = await part_of(context, run, choice) if choice else None
    return await _checked_merge(context, run, part, await origin_of(run.project), None)


async def applied_event(
    run: Run,
    repository: Repository,
    commit: str,
    edit: Edit,
    paths: list[str],
    criteria: tuple[str, ...] = (),
) -> FolderEvent:
    """With what is needed to undo it."""
    needed = [*edit, await repository.tree_id(commit)]
    await copy_borrowed_objects(run.project, repository, needed, await last_commit(run.project))
    touched = (change.path for change in await repository.changes(*edit))
    around = attributes_around(run.project.root, touched)
    attributes = tuple((path, each.mode, each.user, each.group) for path, each in around.items())
    application = Application(
        before=edit.before, after=edit.after, attributes=attributes, criteria=criteria
    )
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
    context: Context, run: Run, part: Part | None, origin: Origin, rechecker: Rechecker | None
) -> Edit:
    repository = work_of(context.home, run)
    # After an earlier apply of a part of the work, the folder descends from that part.
    base = run.applied if run.applied and run.applied != run.offered else run.base
    taken = Edit(base, part.commit if part else run.offered)
    proven, checked = await repository.tree_id(run.offered), list[str]()
    while True:
        now = await origin_of(run.project)
        if origin.has_switched_to(now):
            raise Refused(
                f"Nothing was applied: the work is for {one_line(origin.name)}, "
                f"and your folder is now on {one_line(now.name)}.",
                f"`ooo apply {run.id}` brings it to the branch that you are on.",
            )
        snapshot = await take_snapshot(run.project, repository, context.home, run.seed.artifacts)
        edit = await _merged(repository, run, taken, snapshot)
        is_known = edit.after in (edit.before, proven, *checked)
        if rechecker is None or is_known or len(checked) >= _ROUNDS_OF_CHECKS:
            return edit
        context.user.tell(
            "The checks run on this part first."
            if part
            else "Your folder has changed since the run, so the checks run on the merge."
        )
        merged = await repository.commit(edit.after, snapshot, "The work, merged with the folder")
        only = part.criteria if part else None
        if failure := await first_failure(run, snapshot, merged, rechecker, only):
            raise _part_fails(failure) if part else _merge_fails(run, now, failure)
        checked.append(edit.after)


async def _merged(repository: Repository, run: Run, taken: Edit, snapshot: str) -> Edit:
    work = await from_lent_versions(repository, run.project.root, taken)
    try:
        return await merge_with_disk(repository, run.project.root, [work], snapshot)
    except ApplyConflict as conflict:
        if run.applied == run.offered:
            raise Refused(f"{run.id} is applied already, and you have edited it since.") from None
        by_hand = (
            "Or set those changes aside and apply again, or merge by hand from a copy:\n"
            f"  ooo apply {run.id} --to FOLDER"
        )
        raise Clash(conflict.message, run.id, by_hand) from None


def _not_cleared(run: Run, refusal: NotCleared) -> Refused:
    override = f"To take it all the same: ooo apply {run.id} --force" * refusal.can_be_forced
    return Refused(f"Nothing was applied. {refusal.message}", f"{refusal.hint}\n{override}".strip())


def _part_fails(failure: str) -> Refused:
    return Refused(
        f"Nothing was applied: without the rest of the work, this part {failure}",
        "Take more of the work with it, or pass --force to take it as it is.",
    )


def _merge_fails(run: Run, now: Origin, failure: str) -> Clash:
    where = f"your folder on {one_line(now.name)}" if run.project.git_dir else "your folder"
    return Clash(
        f"Nothing was applied: merged with {where}, the work {failure}",
        run.id,
        f"Or mend that and apply again, or take it as it is: ooo apply {run.id} --force",
    )
