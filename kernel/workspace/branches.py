"""The branch that keeps a run's work in the user's repository."""

from typing import NamedTuple

from ..errors import Refused
from .git import Git
from .project import Project
from .repository import Repository

_COMMITTER = "ouroboros@localhost"
_OF_USERS_FILES = (
    "Snapshot of the folder before the run",
    "Changes made while the run was stopped",
)


class NoBranch(Refused):
    """The message ends a sentence."""


class NothingToCommit(NoBranch):
    pass


class ExposingBranch(NamedTuple):
    ref: str
    paths: list[str]
    """Those that it holds in a version that the user never committed."""


async def head_under(repository: Repository, snapshot: str) -> str | None:
    """The user's HEAD when the snapshot was taken, which is the snapshot itself if all was so."""
    facts = await repository.git.line("log", "-1", "--format=%ce%n%s%n%P", snapshot)
    committer, subject, parent = facts.split("\n")
    is_ours = committer == _COMMITTER and subject in _OF_USERS_FILES
    return (parent or None) if is_ours else snapshot


async def publish_branch(
    project: Project, repository: Repository, name: str, commit: str, parent: str | None
) -> None:
    """Give the project's repository the commit, and a branch at it. Nothing else there changes."""
    git = Git(project.root)
    if await _has_users_commit(git, name):
        raise NoBranch(f"{name} has commits of your own, and was left as it is.")
    await hand_over(project, repository, commit, parent)
    await git("branch", "--force", "--no-track", name, commit)


async def hand_over(
    project: Project, repository: Repository, commit: str, parent: str | None
) -> None:
    """Copy to the project's repository what the commit adds to `parent`, which is the user's."""
    assert project.git_dir
    pack = str(project.git_dir / "objects" / "pack" / "pack")
    wanted = f"{commit}\n^{parent}\n" if parent else f"{commit}\n"
    await repository.git(
        "pack-objects", "--revs", "--non-empty", "--quiet", pack, stdin=wanted.encode()
    )


async def withdraw_branch(project: Project, name: str) -> bool:
    """Unless the user has committed on it. Git itself refuses one that is checked out."""
    git = Git(project.root)
    if not project.root.is_dir() or await _has_users_commit(git, name):
        return False
    return (await git.attempt("branch", "--delete", "--force", name)).succeeded


async def exposing_branches(project: Project) -> list[ExposingBranch]:
    """Release 0.1.0 made its branches on top of a commit of the user's uncommitted files."""
    git = Git(project.root)
    patterns = ("refs/heads/ouroboros/*", "refs/remotes/*/ouroboros/*")
    found: list[ExposingBranch] = []
    for ref in (await git.line("for-each-ref", "--format=%(refname)", *patterns)).split():
        listed = await git.records(
            *("log", "-z", "--format=", "--name-only", "--no-renames", "--diff-filter=d", "--root"),
            *("--fixed-strings", f"--committer=<{_COMMITTER}>", "--no-show-signature"),
            *(f"--grep={subject}" for subject in _OF_USERS_FILES),
            *(ref, "--"),
        )
        if paths := sorted(set(filter(None, listed))):
            found.append(ExposingBranch(ref, paths))
    return found


async def _has_users_commit(git: Git, name: str) -> bool:
    """To commit on it, amend it or rebase it makes the user the committer of its tip."""
    log = ("log", "-1", "--no-show-signature", "--format=%ce", f"refs/heads/{name}", "--")
    return (await git.attempt(*log)).stdout.decode(errors="replace").strip() not in ("", _COMMITTER)
