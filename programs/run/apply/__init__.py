"""`ooo apply`."""

from pathlib import Path

from ....kernel.context import Context, Result
from ....kernel.errors import BadInput, Refused
from ....kernel.files import given_path
from ....kernel.redaction.secret_files import has_secret_name
from ....kernel.text import counted, listed, one_line
from ....kernel.tree.records import RUNS, RunJournal
from ....kernel.tree.report import report_run
from ....kernel.tree.run import Run
from ....kernel.workspace.applying import ApplyConflict
from ..delivery.applying import apply_run, screen_stopped
from ..delivery.finding import find_run, follow_project
from ..delivery.rechecking import checking
from ..delivery.storage import work_of
from ..summary import describe_changes


async def work(context: Context, *, run: str | None, to: str | None, force: bool) -> Result:
    run_id = await find_run(context, run or "latest")
    async with context.store.leases.hold(run_id):
        journal = await RUNS.open(context.store, run_id)
        if to:
            await follow_project(context, journal)
            return await _export(context, journal, given_path(context.cwd, to), force)
        try:
            paths = await apply_run(context, journal, is_asked=True, force=force)
        except ApplyConflict as conflict:
            if journal.state.applied == journal.state.offered:
                raise Refused(
                    f"{run_id} is applied already, and you have edited it since."
                ) from None
            hint = (
                "Set those changes aside and apply again, or merge by hand from a copy:\n"
                f"  ooo apply {run_id} --to FOLDER"
            )
            raise Refused(conflict.message, hint) from None
    if unproven := [each.id for each in report_run(journal.state).unmet]:
        context.user.tell(f"Warning: these criteria have not passed: {listed(unproven, 20)}.")
    _tell_left_out(context, journal.state)
    folder = journal.state.project.folder
    data = {"session_id": run_id, "folder": str(folder), "files": paths}
    return Result(data, describe_changes(folder, paths))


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
