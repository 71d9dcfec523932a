"""Where a run's work is kept: in its own repository, on a branch, and in the next run."""

from pathlib import Path

from ....kernel.errors import Refused
from ....kernel.home import Home
from ....kernel.text import listed
from ....kernel.tree.events import RunPublished
from ....kernel.tree.records import RunJournal
from ....kernel.tree.run import Run
from ....kernel.workspace.branches import NoBranch, head_under, publish_branch, withdraw_branch
from ....kernel.workspace.git import GitError
from ....kernel.workspace.merging import merge
from ....kernel.workspace.own_objects import copy_borrowed_objects
from ....kernel.workspace.repository import Repository
from ....kernel.workspace.trash import discard
from .commits import commit_work, wants_branch
from .screening import awaits_screening


def repository_of(home: Home, run_id: str) -> Repository:
    return Repository(home.run_folder(run_id) / "work.git")


def work_of(home: Home, run: Run) -> Repository:
    if run.cleaned:
        raise Refused(f"The files of {run.id} were removed by `ooo cleanup`.")
    return repository_of(home, run.id)


def checks_folder(home: Home, run_id: str) -> Path:
    """Where the user can read and replace the checks that were written for the run."""
    return home.run_folder(run_id) / "checks"


def copies_folder(home: Home, run_id: str) -> Path:
    return home.run_folder(run_id) / "copies"


async def publish_and_clean(home: Home, journal: RunJournal) -> str | None:
    """Remove the run's copies, and keep its work on a branch. Returns a warning, if any."""
    run = journal.state
    await discard(copies_folder(home, run.id), home)
    repository = repository_of(home, run.id)
    try:
        users_head = await head_under(repository, run.base)
        await copy_borrowed_objects(run.project, repository, [run.head, run.offered], users_head)
        if run.head == run.base:
            return None
        await repository.git("update-ref", "HEAD", run.head)
    except GitError as error:
        return error.message
    return await update_branch(home, journal)


async def update_branch(home: Home, journal: RunJournal) -> str | None:
    """Returns why there is none, where one would be expected."""
    run, problem = journal.state, None
    repository, branch = repository_of(home, run.id), f"ouroboros/{run.id}"
    # In place, whatever the user saved while an agent worked is among the work.
    if not run.project.git_dir or run.options.in_place:
        return None
    try:
        if run.offered != run.base and wants_branch(run) and not awaits_screening(run):
            parent = await head_under(repository, run.base)
            commit = await commit_work(run, repository, parent)
            await publish_branch(run.project, repository, branch, commit, parent)
            await journal.record(RunPublished(branch=branch))
            return None
    except (GitError, NoBranch) as error:
        problem = f"The work is on no branch: {error.message}"
    if run.branch:
        await withdraw_branch(run.project, run.branch)
        await journal.record(RunPublished(branch=None))
    return problem


async def carry_over(home: Home, earlier: Run, repository: Repository, snapshot: str) -> str:
    """A commit with the work of `earlier` on top of the folder as it now is."""
    base = earlier.applied or earlier.base
    if base == earlier.head:
        return snapshot
    # A part that was applied is no ancestor of the head.
    for commit in (earlier.head, base):
        await work_of(home, earlier).copy_commit(repository.path / "objects", commit)
    merged = await merge(repository, base=base, ours=snapshot, theirs=earlier.head)
    if merged.tree is None:
        raise Refused(
            f"Your changes to {listed(merged.conflicts)} conflict with the work of {earlier.id}.",
            f"Set them aside, or merge by hand from `ooo apply {earlier.id} --to FOLDER`.",
        )
    return await repository.commit(merged.tree, snapshot, f"The work of {earlier.id}")
