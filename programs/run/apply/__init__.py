"""`ooo apply`."""

from collections.abc import Sequence
from pathlib import Path

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput
from ....kernel.files import given_path
from ....kernel.redaction.secret_files import has_secret_name
from ....kernel.text import counted, listed, one_line
from ....kernel.tree.records import RUNS, RunJournal
from ....kernel.tree.report import report_run
from ....kernel.tree.run import Run
from ..delivery.applying import apply_run, preview_apply, screen_stopped
from ..delivery.finding import find_run, follow_project
from ..delivery.folder import Clash, change_lines
from ..delivery.parts import Choice
from ..delivery.rechecking import checking
from ..delivery.screening import awaits_screening
from ..delivery.storage import work_of
from ..resolving import redo
from ..summary import describe_changes


async def work(
    context: Context,
    *,
    run: str | None,
    to: str | None,
    force: bool,
    dry_run: bool,
    resolve: bool,
    criterion: Sequence[str],
    path: Sequence[str],
) -> Result:
    choice = Choice(criterion, path) if criterion or path else None
    if to and (choice or dry_run):
        raise BadInput("--to writes the whole result, so it takes no part and no --dry-run.")
    if resolve and (to or choice or dry_run or force):
        raise BadInput("--resolve redoes and checks the whole work, so it takes no other option.")
    run_id = await find_run(context, run or "latest")
    try:
        return await _apply(context, run_id, to, choice, force=force, dry_run=dry_run)
    except Clash as clash:
        if not resolve:
            raise
        return await redo(context, await RUNS.load(context.store, run_id), clash.message)


async def _apply(
    context: Context,
    run_id: str,
    to: str | None,
    choice: Choice | None,
    *,
    force: bool,
    dry_run: bool,
) -> Result:
    async with context.store.leases.hold(run_id):
        journal = await RUNS.open(context.store, run_id)
        if to:
            await follow_project(context, journal)
            return await _export(context, journal, given_path(context.cwd, to), force)
        if dry_run:
            return await _dry_run(context, journal, choice)
        paths = await apply_run(context, journal, is_asked=True, force=force, choice=choice)
    state = journal.state
    is_part = state.applied != state.offered
    unmet = [each.id for each in report_run(state).unmet]
    if unproven := [id for id in unmet if not is_part or id in state.applied_criteria]:
        context.user.tell(f"Warning: these criteria have not passed: {listed(unproven, 20)}.")
    _tell_left_out(context, state)
    folder = state.project.folder
    data = {"session_id": run_id, "folder": str(folder), "files": paths}
    rest = f"\nTo take the rest: ooo apply {run_id}" if is_part else ""
    return Result(data, describe_changes(folder, paths) + rest)


async def _dry_run(context: Context, journal: RunJournal, choice: Choice | None) -> Result:
    edit = await preview_apply(context, journal, choice)
    run = journal.state
    _tell_left_out(context, run)
    if awaits_screening(run):
        context.user.tell("The guards have not run yet. What breaks one will be left out.")
    changes = await work_of(context.home, run).changes(*edit)
    paths = [each.path.removeprefix(run.project.prefix) for each in changes]
    lines = [
        f"Would change {counted(len(paths), 'file')} in {run.project.folder}.",
        *change_lines(changes, run.project.prefix),
        "Nothing was changed, and no check was run.",
    ]
    data = {"session_id": run.id, "folder": str(run.project.folder), "files": paths}
    return Result(data | {"dry_run": True}, "\n".join(lines))


def _tell_left_out(context: Context, run: Run) -> None:
    for each in run.left_out:
        context.user.tell(f"Left out: {one_line(each)}.")


async def _export(context: Context, journal: RunJournal, folder: Path, force: bool) -> Result:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(f"{folder} is not an empty folder.", "Name a new or empty folder.")
    if not force:
        async with checking(context, journal.state) as rechecker:
            await screen_stopped(context, journal, rechecker)
        _tell_left_out(context, journal.state)
    run = journal.state
    repository, commit = work_of(context.home, run), run.head if force else run.offered
    folder.mkdir(parents=True, exist_ok=True)
    with repository.scratch_file() as index:
        tree = f"{commit}:{run.project.prefix}"
        await repository.on_folder(folder.resolve(), index)("read-tree", "--reset", "-u", tree)
    paths = list(await repository.files(commit, run.project.prefix))
    for path in paths:
        _keep_private(folder, path, run.project.folder / path)
    data = {"session_id": run.id, "folder": str(folder), "files": paths}
    return Result(data, f"Wrote {counted(len(paths), 'file')} to {folder}.")


def _keep_private(folder: Path, path: str, own: Path) -> None:
    file = folder / path
    is_private = has_secret_name(path) or (own.is_file() and not own.stat().st_mode & 0o044)
    if is_private and not file.is_symlink():
        file.chmod(file.stat().st_mode & 0o700)
