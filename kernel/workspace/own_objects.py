"""Keeps a run's work whole when the user's `git gc` prunes what the run has borrowed.

Git writes no object that it can borrow. But the project may have one only by way of its index, a
stash or an earlier run's branch, and those do not last.
"""

from collections.abc import Iterable

from .git import Git
from .project import Project
from .repository import Repository


async def copy_borrowed_objects(
    project: Project, repository: Repository, wanted: Iterable[str], head: str | None
) -> None:
    """Copy what the `wanted` commits and trees borrow, unless the user's `head` holds it."""
    if not project.git_dir or not project.root.is_dir():
        return
    known = (f"^{head}", f"^{head}^{{tree}}") if head else ()
    options = ("--objects", "--no-object-names", "--missing=allow-any")
    needed = await repository.git("rev-list", *options, *wanted, *known)
    if not needed:
        return
    found = await Git(project.root)("cat-file", "--batch-check=%(objectname)", stdin=needed)
    if borrowed := [line for line in found.splitlines(True) if not line.endswith(b" missing\n")]:
        pack = str(repository.path / "objects" / "pack" / "pack")
        await repository.git("pack-objects", "--quiet", pack, stdin=b"".join(borrowed))
