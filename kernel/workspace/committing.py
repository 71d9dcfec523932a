"""Commits a given tree on the user's branch by their own git, and keeps what they have staged."""

import asyncio
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import Refused
from ..text import listed, one_line
from .branches import hand_over
from .changes import ABSENT, SUBMODULE
from .git import Git, GitError
from .merging import merge, with_entries
from .project import Project, last_commit
from .repository import Repository, set_entries
from .users_tools import quoted, run_as_user

# `git commit` would conclude one of these, and pass the work off as its result.
_UNDER_WAY = {
    "MERGE_HEAD": "a merge is under way",
    "CHERRY_PICK_HEAD": "a cherry-pick is under way",
    "REVERT_HEAD": "a revert is under way",
    "rebase-merge": "a rebase is under way",
    "rebase-apply": "a rebase is under way",
    "index.lock": "another git command holds index.lock",
}


class NewCommit(NamedTuple):
    id: str
    changed_by_hooks: list[str]


async def require_git_at_rest(project: Project) -> None:
    folder = await _own_git_folder(project)
    causes = [cause for name, cause in _UNDER_WAY.items() if (folder / name).exists()]
    if await Git(project.root)("ls-files", "--unmerged"):
        causes.append("some files have unresolved conflicts")
    if causes:
        raise Refused(f"Nothing was committed: {causes[0]}.", "Finish or abort that first.")


async def commit_tree(
    project: Project, repository: Repository, head: str | None, tree: str, message: str
) -> NewCommit:
    """`tree` is in `repository`, and is to follow `head`. Raises Refused, with HEAD as it was."""
    await require_git_at_rest(project)
    if await last_commit(project) != head:
        raise Refused("Nothing was committed: HEAD has moved meanwhile.", "Try again.")
    await hand_over(project, repository, await repository.commit(tree, head, "The work"), head)
    folder, before = await _own_git_folder(project), head or await repository.empty_tree()
    with tempfile.TemporaryDirectory(prefix="ouroboros-", dir=folder) as scratch:
        index, text = Path(scratch, "index"), Path(scratch, "message")
        text.write_bytes(message.encode(errors="replace"))
        # A copy of the user's index knows which files are unchanged, and which are sparse.
        with suppress(FileNotFoundError):
            shutil.copy2(folder / "index", index)
        await Git(project.root).using(GIT_INDEX_FILE=index)("read-tree", "--reset", "-i", tree)
        variables = {"GIT_INDEX_FILE": str(index)}
        users_own = await _not_in_index(project, variables)
        try:
            command = ("git", "commit", "--quiet", "--cleanup=whitespace", f"--file={text}")
            finished = await run_as_user(project.root, *command, variables=variables)
        except asyncio.CancelledError:
            # Ctrl-C may come in a post-commit hook, when the commit has been made.
            made = await _commit_after(project, head)
            if made and await repository.tree_id(made) == tree:
                await _update_index(project, repository, before, made)
            raise
        if not finished.succeeded:
            raise Refused(
                f"Nothing was committed: `git commit` failed.{quoted(finished)}",
                "The work is still in your folder. Mend that, and try again.",
            )
        # A hook such as lint-staged formats the work alone, and puts the user's edits back.
        work = {each.path for each in await repository.changes(before, tree)}
        users_own -= work & await _not_in_index(project, variables)
    made = await _commit_after(project, head)
    if made is None:
        raise Refused("The commit was made, but a hook then moved HEAD.", "See `git reflog`.")
    by_hooks = [each.path for each in await repository.changes(tree, made)]
    if swept_in := [one_line(path) for path in by_hooks if path in users_own]:
        await Git(project.root)("update-ref", *(("HEAD", head) if head else ("-d", "HEAD")), made)
        raise Refused(
            f"The commit was taken back: a hook added your own changes to {listed(swept_in)}.",
            "Commit those or set them aside, and try again.",
        )
    await _update_index(project, repository, before, made)
    return NewCommit(made, by_hooks)


async def _commit_after(project: Project, parent: str | None) -> str | None:
    """HEAD, if it follows `parent` directly."""
    return await last_commit(project) if await last_commit(project, "HEAD^") == parent else None


async def _own_git_folder(project: Project) -> Path:
    """In a linked work tree, this is not `project.git_dir`."""
    return Path(await Git(project.root).line("rev-parse", "--absolute-git-dir"))


async def _not_in_index(project: Project, variables: dict[str, str]) -> set[str]:
    listing = ("git", "ls-files", "-z", "--modified", "--others", "--exclude-standard")
    finished = await run_as_user(project.root, *listing, variables=variables)
    if not finished.succeeded:
        raise GitError(f"git ls-files failed in {project.root}.{quoted(finished)}")
    return {path.removesuffix("/") for path in os.fsdecode(finished.stdout).split("\0")}


async def _update_index(project: Project, repository: Repository, old: str, new: str) -> None:
    """Add the commit's changes to what is staged. Without them it would stage their reversal."""
    assert project.git_dir
    git = Git(project.root)
    staged = await git.line("write-tree", "--missing-ok")
    merged = await merge(repository, base=old, ours=staged, theirs=new)
    if merged.tree is None:
        # The user has staged their own version of the work's lines, and that stays.
        changes = await repository.changes(old, new)
        kept = [(each.path, each.old) for each in changes if each.path in merged.conflicts]
        theirs = await with_entries(repository, new, kept)
        merged = await merge(repository, base=old, ours=staged, theirs=theirs)
    changes = await repository.changes(staged, merged.tree or staged)
    blobs = "".join(f"{c.new.blob}\n" for c in changes if c.new.mode not in (ABSENT, SUBMODULE))
    pack = str(project.git_dir / "objects" / "pack" / "pack")
    await repository.git("pack-objects", "--non-empty", "--quiet", pack, stdin=blobs.encode())
    await set_entries(git, ((each.path, each.new) for each in changes))
    await run_as_user(project.root, "git", "update-index", "-q", "--refresh")


async def is_in_history(project: Project, commit: str) -> bool:
    asked = await Git(project.root).attempt("merge-base", "--is-ancestor", commit, "HEAD")
    return asked.succeeded
