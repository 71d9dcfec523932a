"""Works out what a commit of a run would hold, and changes nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from ....kernel.context import Context
from ....kernel.errors import Refused
from ....kernel.text import listed, one_line
from ....kernel.tree.run import Run
from ....kernel.workspace.applying import Edit
from ....kernel.workspace.branches import NoBranch, NothingToCommit
from ....kernel.workspace.changes import ABSENT, Change
from ....kernel.workspace.committing import is_in_history
from ....kernel.workspace.merging import merge
from ....kernel.workspace.project import last_commit
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.staging import misspelt, stage
from ....kernel.workspace.work_alone import work_alone
from ..delivery.storage import work_of
from .message import commit_message


class PendingCommit(NamedTuple):
    runs: list[Run]
    """Those whose work it holds, oldest first."""
    parent: str | None
    tree: str
    changes: list[Change]
    message: str


class _Work(NamedTuple):
    run: Run
    edit: Edit


async def pending_commit(context: Context, chain: Sequence[Run]) -> PendingCommit | None:
    """`chain` ends with the run, after those that it follows. None if HEAD has all the work."""
    run = chain[-1]
    if not await _unrecorded(run):
        return None
    repository, parent = work_of(context.home, run), await last_commit(run.project)
    head = parent or await repository.empty_tree()
    works = await _works_of(context, chain, repository)
    while works and await _is_committed(repository, head, works):
        works = works[1:]
    if not works:
        return None
    runs = list({each.run.id: each.run for each in works}.values())
    try:
        edit = await _combined(repository, works)
        tree = await _tree_of(repository, runs, head, edit)
    except NothingToCommit:
        return None
    except NoBranch as cause:
        raise Refused(
            f"The work cannot be committed alone: {cause.message}",
            "Commit what it builds on first, or commit both yourself with git.",
        ) from None
    changes = await repository.changes(head, tree)
    if run.applied:
        await _require_in_folder(repository, run, edit, changes)
    files = await repository.files(tree, run.project.prefix)
    seeds = dict.fromkeys(each.seed_path for each in runs)
    message = commit_message(runs, [path for path in seeds if path and path in files])
    return PendingCommit(runs, parent, tree, changes, message)


async def recorded_commit(run: Run) -> str | None:
    """Unless it has been amended, reset or left on another branch."""
    made = run.committed
    return made.commit if made and await is_in_history(run.project, made.commit) else None


async def _unrecorded(run: Run) -> list[Edit]:
    """What its applies did to the folder since `ooo commit`, or what one would do."""
    if not run.applied:
        return [Edit(run.base, run.offered)]
    edits = [Edit(each.before, each.after) for each in run.applications]
    if run.committed and await recorded_commit(run):
        return edits[run.committed.applications :]
    # An apply that found the work in the folder already has left no record of a change.
    return edits or [Edit(run.base, run.applied)]


async def _works_of(context: Context, chain: Sequence[Run], repository: Repository) -> list[_Work]:
    """An earlier run that is not applied has none: the later run carries its work."""
    *earlier, last = chain
    works: list[_Work] = []
    for run in (each for each in earlier if each.applied):
        edits = await _unrecorded(run)
        if edits and (run.cleaned or run.options.in_place):
            why = "was cleaned up" if run.cleaned else "worked in place"
            context.user.tell(f"Warning: {run.id} {why}, so its work counts as your own.")
            continue
        for edit in edits:
            for tree in edit:
                await work_of(context.home, run).copy_commit(repository.path / "objects", tree)
            works.append(_Work(run, edit))
    return works + [_Work(last, edit) for edit in await _unrecorded(last)]


async def _is_committed(repository: Repository, head: str, works: Sequence[_Work]) -> bool:
    """Whether the user has committed the first of these by hand."""
    run, edit = works[0]
    merged = await merge(repository, base=edit.before, ours=head, theirs=edit.after)
    if merged.tree == await repository.tree_id(head):
        return True
    if len(works) == 1:
        return False
    # They may have edited it too. Then its files were clean when the next work arrived.
    dirty = {each.path for each in await repository.changes(head, works[1].edit.before)}
    if not any(each.path in dirty for each in await repository.changes(*edit)):
        return True
    try:
        await _tree_of(repository, [run], head, edit)
    except NoBranch as cause:
        return isinstance(cause, NothingToCommit)
    return False


async def _combined(repository: Repository, works: Sequence[_Work]) -> Edit:
    """From the folder without any of the work, but with the user's edits in between, to all."""
    before, after = works[-1].edit
    for run, edit in reversed(works[:-1]):
        merged = await merge(repository, base=edit.after, ours=before, theirs=edit.before)
        if merged.tree is None:
            paths = listed(map(one_line, merged.conflicts))
            raise NoBranch(f"it builds on your edits to the work of {run.id}, in {paths}.")
        before = merged.tree
    return Edit(before, after)


async def _tree_of(repository: Repository, runs: Sequence[Run], head: str, edit: Edit) -> str:
    artifacts = {path for run in runs for path in run.seed.artifacts}
    tree = await work_alone(runs[-1].project, repository, head, edit, artifacts)
    added = {each.path for each in await repository.changes(*edit) if each.old.mode == ABSENT}
    changes = await repository.changes(head, tree)
    if replaced := [c.path for c in changes if c.path in added and c.old.mode != ABSENT]:
        raise NoBranch(
            f"it adds {listed(map(one_line, replaced))}, which HEAD has in another form."
        )
    return tree


async def _require_in_folder(
    repository: Repository, run: Run, edit: Edit, changes: Sequence[Change]
) -> None:
    """The user may have thrown the work away, or stashed it, without `ooo undo`."""
    root, paths = run.project.root, [each.path for each in changes]
    with repository.scratch_file() as index:
        git = repository.on_folder(root, index)
        await git("read-tree", edit.after)
        on_disk = await stage(git, paths, gone=misspelt(root, paths))
    present = {each.path for each in await repository.changes(edit.before, on_disk)}
    if gone := [one_line(path) for path in paths if path not in present]:
        raise Refused(
            f"Nothing was committed: the work on {listed(gone)} is no longer in your folder.",
            f"`ooo apply {run.id}` puts it back. To leave it out, run `ooo undo {run.id}` and "
            "apply the rest with --path.",
        )
