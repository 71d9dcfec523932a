"""`ooo cleanup`."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ....kernel.context import Context, Result
from ....kernel.files import locked, remove_tree
from ....kernel.jobs.state import JOBS
from ....kernel.store.leases import LOCK_FILE, InUse
from ....kernel.tree.events import RunCleaned
from ....kernel.tree.records import RUNS
from ....kernel.tree.run import Run
from ....kernel.workspace.branches import withdraw_branch
from ....kernel.workspace.in_place import has_set_aside
from ....kernel.workspace.placements import other_machine_of
from ....kernel.workspace.trash import empty_trash
from ...evolve.state import LINEAGES
from ...run.delivery.folder import transactions_of
from ...run.delivery.safekeeping import end_safekeeping
from ...run.delivery.storage import copies_folder, repository_of


class Tidied(NamedTuple):
    id: str
    bytes: int
    kept_because: str | None = None
    branch: str | None = None
    """The one that was removed with it."""


async def runs(context: Context, *, force: bool, dry_run: bool) -> Result:
    await transactions_of(context).settle_all()
    known_runs, jobs = set(await RUNS.ids(context.store)), set(await JOBS.ids(context.store))
    needed, tidied = await _runs_that_lineages_need(context), list[Tidied]()
    for folder in sorted(context.home.runs.glob("*")):
        is_leftover = folder.name in jobs or folder.name.startswith(("eval_", "run_"))
        if folder.name not in known_runs and not is_leftover:
            continue
        with suppress(InUse):
            async with context.store.leases.hold(folder.name):
                if each := await _tidy(context, folder, needed, force, dry_run):
                    tidied.append(each)
    removed = {each.id for each in tidied if not each.kept_because}
    return _result(tidied, await _remove_shared(context, removed, dry_run), dry_run)


async def _remove_shared(context: Context, removed: Collection[str], dry_run: bool) -> int:
    """The snapshots that no run borrows any more, and the caches while no run is at work."""
    home = context.home
    if not home.runs.exists():
        return 0
    if not dry_run:
        empty_trash(home)
    with locked(home.snapshots_lock):
        left = [folder.name for folder in home.runs.glob("*") if folder.name not in removed]
        used = {path for id in left for path in repository_of(home, id).object_folders()}
        unused = [folder for folder in home.snapshots.glob("*") if folder not in used]
        at_work = [id for id in left if await context.store.local_leases.is_held(id)]
        caches = [] if at_work else [home.caches]
        return sum(_remove(folder, dry_run) for folder in (*unused, *caches))


async def _runs_that_lineages_need(context: Context) -> dict[str, str]:
    """The id of each run, with the reason why it is needed."""
    ids = await LINEAGES.ids(context.store)
    lineages = [await LINEAGES.load(context.store, id) for id in ids]
    needed: dict[str, str] = {}
    for each in lineages:
        if each.status == "active":
            needed |= dict.fromkeys(each.spent, f"{each.id} may yet build on it")
        set_aside = (generation.run_id for generation in each.set_aside if generation.run_id)
        needed |= dict.fromkeys(set_aside, f"a rewind of {each.id} set its work aside")
    return needed


def reason_to_keep(
    run: Run, force: bool, needed: Mapping[str, str], holds_edits: bool
) -> str | None:
    if run.status in ("running", "paused"):
        return "it can be resumed, or cancelled first"
    if run.id in needed and not force:
        return f"{needed[run.id]} (--force removes it)"
    if run.head not in (run.base, run.applied) and not force:
        return "its work is not applied (--force removes it)"
    if holds_edits and not force:
        return "it has the only copy of what was set aside from your folder (--force removes it)"
    return None


async def _tidy(
    context: Context, folder: Path, needed: Mapping[str, str], force: bool, dry_run: bool
) -> Tidied | None:
    # The store is asked again now that we hold the lease: the run may have started meanwhile.
    repository = repository_of(context.home, folder.name)
    if not await RUNS.exists(context.store, folder.name):
        if repository.path.exists() and not folder.name.startswith("eval_") and not force:
            reason = "the store does not know it, and it may hold work (--force removes it)"
            return Tidied(folder.name, 0, kept_because=reason)
        return Tidied(folder.name, _remove(folder, dry_run))
    if machine := await other_machine_of(context.store, folder.name):
        if repository.path.exists() and not force:
            reason = f"{machine} has taken it over, and may lack some of it (--force removes it)"
            return Tidied(folder.name, 0, kept_because=reason)
        return Tidied(folder.name, _remove(folder, dry_run))
    journal = await RUNS.open(context.store, folder.name)
    run = journal.state
    if reason := reason_to_keep(run, force, needed, has_set_aside(repository)):
        return Tidied(
            run.id, _remove(copies_folder(context.home, run.id), dry_run), kept_because=reason
        )
    if run.cleaned and [path.name for path in folder.iterdir()] == [LOCK_FILE]:
        remove_tree(folder)
        return None
    branch = run.branch
    if branch and not dry_run and not await withdraw_branch(run.project, branch):
        context.user.tell(f"The branch {branch} is checked out, moved or gone, and was left.")
        branch = None
    if not dry_run:
        await journal.record(RunCleaned(branch=None if branch else run.branch))
        await end_safekeeping(context, run)
    return Tidied(run.id, _remove(folder, dry_run), branch=branch)


def _remove(folder: Path, dry_run: bool) -> int:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    size = sum(file.lstat().st_size for file in files)
    if not dry_run:
        remove_tree(folder)
    return size


def _result(tidied: list[Tidied], shared_bytes: int, dry_run: bool) -> Result:
    verb = "Would remove" if dry_run else "Removed"
    removed = [each for each in tidied if not each.kept_because]
    kept = [each for each in tidied if each.kept_because]
    freed = shared_bytes + sum(each.bytes for each in tidied)
    lines = [f"{verb} {' and '.join(filter(None, [each.id, each.branch]))}" for each in removed]
    lines += [f"Kept {each.id}: {each.kept_because}." for each in kept]
    total = f"{'Would free' if dry_run else 'Freed'} {freed / 1e6:,.1f} MB."
    lines.append(total if removed or freed else "There is nothing to remove.")
    data = {
        "dry_run": dry_run,
        "removed": [each.id for each in removed],
        "kept": [{"id": each.id, "reason": each.kept_because} for each in kept],
        "freed_bytes": freed,
    }
    return Result(data, "\n".join(lines))
