"""Where a run began: on which branch, and in which folder, whatever that is called later."""

import os

from ..frozen import Frozen
from .folders import identity_of
from .git import Git
from .project import Project, last_commit
from .repository import Repository


class Origin(Frozen):
    identity: str
    branch: str | None = None
    commit: str | None = None

    def has_switched_to(self, now: "Origin") -> bool:
        """A new branch at the same commit is the same line of work, and so is a new commit."""
        return self.branch != now.branch and self.commit != now.commit

    @property
    def name(self) -> str:
        return self.branch or "a detached HEAD"


async def origin_of(project: Project) -> Origin:
    origin = Origin(identity=identity_of(project.root))
    if not project.git_dir:
        return origin
    found = await Git(project.root).attempt("symbolic-ref", "--quiet", "--short", "HEAD")
    branch = found.stdout.decode(errors="replace").strip() or None
    return origin.but(branch=branch, commit=await last_commit(project))


def follow_moved_objects(repository: Repository, old: Project, new: Project) -> None:
    """A run's repository reads the project's objects, by their path."""
    alternates = repository.path / "objects" / "info" / "alternates"
    if old.git_dir and new.git_dir and alternates.exists():
        former, present = (os.fsencode(each / "objects") for each in (old.git_dir, new.git_dir))
        alternates.write_bytes(alternates.read_bytes().replace(former, present))


async def holds_most_of(project: Project, repository: Repository, snapshot: str) -> bool:
    """Whether most of the snapshot's files are there, and half of a sample are unchanged."""
    blobs = await _blobs_of(project, repository, snapshot) or {}
    present = [path for path in blobs if (project.root / path).is_file()]
    if 2 * len(present) <= len(blobs):
        return False
    sample = [str(project.root / path) for path in present[:50]]
    hashed = await repository.git.attempt("hash-object", "--no-filters", "--", *sample)
    found = set(hashed.stdout.decode().split())
    return 2 * len(found & set(blobs.values())) >= len(found) > 0


async def is_another_project(project: Project, repository: Repository, snapshot: str) -> bool:
    """Whether it lacks the snapshot's history, or most of its files."""
    blobs = await _blobs_of(project, repository, snapshot)
    return blobs is None or 2 * sum(os.path.lexists(project.root / p) for p in blobs) < len(blobs)


async def _blobs_of(
    project: Project, repository: Repository, snapshot: str
) -> dict[str, str] | None:
    """By path. None if the snapshot was borrowed from a repository other than the project's."""
    git = repository.git
    if project.git_dir:
        git = git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=project.git_dir / "objects")
    listing = await git.attempt("ls-tree", "-r", "-z", snapshot)
    records = (each.split("\t", 1) for each in os.fsdecode(listing.stdout).split("\0")[:-1])
    return {path: header.split()[2] for header, path in records} if listing.succeeded else None
