"""Makes a run of another machine this machine's, so that it can be resumed here."""

from pathlib import Path

from ....kernel.context import Context
from ....kernel.errors import OuroborosError, Refused
from ....kernel.files import remove_tree
from ....kernel.settings import Settings
from ....kernel.text import listed, one_line
from ....kernel.tree.events import RunTakenOver
from ....kernel.tree.records import RUNS
from ....kernel.tree.run import Run
from ....kernel.workspace.origin import holds_most_of
from ....kernel.workspace.placements import other_machine_of
from ....kernel.workspace.project import Project, locate_project
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.snapshots import take_snapshot
from ...sessions.flags import RUN_FLAGS
from .safekeeping import commits_of, parcels_of
from .storage import repository_of

# The others say what an agent may reach, or name a file or a server. Each machine chooses those.
_FLAGS_THAT_TRAVEL = (
    *(*RUN_FLAGS, "runtime", "llm_backend", "retries", "commit_policy", "stage2_enabled"),
    *("max_cost", "max_tokens", "max_calls", "timeout"),
)


async def take_over(context: Context, settings: Settings, run_id: str, folder: Path) -> None:
    """Does nothing for a run that is this machine's already."""
    store = context.store
    if not (store.machine and await other_machine_of(store, run_id)):
        return
    async with RUNS.own(store, run_id) as journal:
        run, machine = journal.state, await other_machine_of(store, run_id) or store.machine
        refusal = f"{run_id} of the machine {machine} cannot be taken over"
        if reason := _why_it_stays(run):
            raise Refused(f"{refusal}: {reason}.")
        if run.options.on_workers and run.agents_at_work and not settings.uses_workers:
            hint = "Name their server and work remote, with --temporal and --work-remote."
            raise Refused(f"{refusal}: it has attempts on workers, which are paid for.", hint)
        journal.require_originals()
        project = (await locate_project(folder, context.home)).but(prefix=run.project.prefix)
        repository = repository_of(context.home, run_id)
        is_new = not repository.path.exists()
        try:
            await _gather_commits(context, settings, run, project, repository, refusal)
            await journal.record(_taken_over(run, project, store.machine))
        except OuroborosError:
            if is_new:
                remove_tree(repository.path)
            raise
        context.user.tell(f"{run_id} is taken over from {machine}, into {project.folder}.")


def _why_it_stays(run: Run) -> str | None:
    if run.status == "cancelled":
        return "it was cancelled"
    if run.cleaned:
        return "its files were removed by `ooo cleanup`"
    if run.options.in_place or run.applications:
        return "its work is in a folder there"
    return None


async def _gather_commits(
    context: Context,
    settings: Settings,
    run: Run,
    project: Project,
    repository: Repository,
    refusal: str,
) -> None:
    start = run.origin.commit if run.origin else None
    hint = "Change into your own copy of the project, or pass --project-dir."
    if bool(project.git_dir) != bool(run.project.git_dir):
        raise Refused(f"{refusal}: {project.root} is another project.", hint)
    # It lends the clone's commits, and supplies what never travels, such as a file of secrets.
    await take_snapshot(project, repository, context.home, run.seed.artifacts, starts_run=True)
    if start and not await _has_commit(repository, start):
        hint = f"Fetch that commit. If this is another project: {hint[0].lower()}{hint[1:]}"
        raise Refused(f"{refusal}: it began on {start[:12]}, which {project.root} lacks.", hint)
    if parcels := parcels_of(context, settings, run):
        await parcels.fetch_all()
    if not all([await _has_commit(repository, commit) for commit in commits_of(run)]):
        raise Refused(
            f"{refusal}: some of its commits are only there.",
            "They travel if both machines have the same `work_remote` while it runs. "
            "Resume it there, or start a new run.",
        )
    if paths := await _missing_files(repository, commits_of(run)):
        raise Refused(
            f"{refusal}: it needs {listed(map(one_line, paths))}, and secrets do not travel.",
            "Put the same content there, in your folder.",
        )
    if not start and not await _is_same_folder(project, repository, run.base):
        raise Refused(f"{refusal}: {project.root} is another project.", hint)


async def _has_commit(repository: Repository, commit: str) -> bool:
    wanted = ("--verify", "--quiet", "--end-of-options", f"{commit}^{{tree}}")
    return (await repository.git.attempt("rev-parse", *wanted)).succeeded


async def _missing_files(repository: Repository, commits: list[str]) -> list[str]:
    options = ("--objects", "--no-walk", "--missing=print", "--quiet")
    missing = (await repository.git.line("rev-list", *options, *commits)).replace("?", "").split()
    listings = [await repository.files(commit) for commit in commits] if missing else []
    return sorted({p for files in listings for p, entry in files.items() if entry.blob in missing})


async def _is_same_folder(project: Project, repository: Repository, base: str) -> bool:
    return not await repository.files(base) or await holds_most_of(project, repository, base)


def _taken_over(run: Run, project: Project, machine: str) -> RunTakenOver:
    flags = {name: value for name, value in run.options.flags.items() if name in _FLAGS_THAT_TRAVEL}
    return RunTakenOver(
        machine=machine,
        project=project,
        seed_file=project.folder / run.seed_path if run.seed_path else None,
        options=run.options.but(flags=flags),
    )
