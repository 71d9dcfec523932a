"""Commits the user's folder as it is, byte for byte, into a repository of ours."""

import asyncio
import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ..errors import BadInput
from ..files import locked, write_atomically
from ..home import Home
from .changes import SUBMODULE
from .git import Git, GitError
from .project import Project, last_commit
from .repository import Repository
from .staging import (
    UNTRACKED,
    files_under,
    open_nested,
    outside_environments,
    sizes_on_disk,
    stage_known,
)

MAX_FILES = 500_000
MAX_BYTES = 4 * 1024**3
# Some disks keep a file's time in steps of two seconds.
_CLOCK_SLACK_SECONDS = 2
_CONVERTING = ":(exclude,attr:!text !eol !crlf !filter !ident !working-tree-encoding)"


async def list_project_files(project: Project, home: Home) -> list[str]:
    """What a snapshot would hold of the project's own folder, by path from there."""
    with tempfile.TemporaryDirectory(prefix="ouroboros-") as scratch:
        repository = Repository(Path(scratch))
        await repository.create(project.object_format)
        files = await _files(project, repository, home, forced=())
    inside = (path for path in files if path.startswith(project.prefix))
    return sorted(path.removeprefix(project.prefix) for path in inside)


async def take_snapshot(
    project: Project,
    repository: Repository,
    home: Home,
    artifacts: Iterable[str],
    *,
    starts_run: bool = False,
) -> str:
    """The repository is made if need be. `artifacts` count even if ignored."""
    await repository.create(project.object_format)
    if project.git_dir:
        _borrow_from(project.git_dir, repository)
    head = await last_commit(project)
    files = await _files(project, repository, home, artifacts)
    with repository.scratch_file() as index:
        git = repository.on_folder(project.root, index)
        if starts_run and not project.git_dir:
            git = git.using(GIT_OBJECT_DIRECTORY=_shared_objects(project, repository, home))
        tree = await _stage(project, git, index, repository.path / "snapshot.index", files)
    return await repository.commit(tree, head, "Snapshot of the folder before the run")


async def _stage(project: Project, git: Git, index: Path, kept: Path, files: list[str]) -> str:
    """From the index that was `kept` last time, or the user's, git reads only what has changed."""
    begun, tree = time.time(), None
    # The user's index may be split into several files, or name objects that were pruned.
    with suppress(GitError, FileNotFoundError):
        unusable = await _start_index(project, index, kept)
        records = await git.records("ls-files", "-z", "-v") if index.exists() else []
        # Git takes a file that is marked in any way for unchanged, without a look.
        unusable |= {record[2:] for record in records if record[0] != "H"}
        unusable |= {record[2:] for record in records}.difference(files)
        tree = await stage_known(git, files, gone=unusable)
    if tree is None:
        index.unlink(missing_ok=True)
        tree = await stage_known(git, files, gone=())
    if index.exists():
        # Git reads again each file that is no older than the index, so also one saved just now.
        os.utime(index, (begun, begun - _CLOCK_SLACK_SECONDS))
        index.replace(kept)
    return tree


async def _start_index(project: Project, index: Path, kept: Path) -> set[str]:
    """Returns the paths for which it may hold other bytes than the disk, as git converts them."""
    if kept.exists():
        shutil.copy2(kept, index)
    if kept.exists() or not project.git_dir:
        return set()
    git = Git(project.root).using(GIT_LITERAL_PATHSPECS="0")
    own, autocrlf, converted = await asyncio.gather(
        git.line("rev-parse", "--path-format=absolute", "--git-path", "index"),
        git.line("config", "--default", "false", "core.autocrlf"),
        git.records("ls-files", "-z", "--", _CONVERTING),
    )
    if autocrlf == "false":
        shutil.copy2(own, index)
    return set(converted)


def _borrow_from(git_dir: Path, repository: Repository) -> None:
    _add_lender(repository, git_dir / "objects")
    for name in ("shallow", "info/exclude"):
        if (git_dir / name).is_file():
            shutil.copyfile(git_dir / name, repository.path / name)


def _shared_objects(project: Project, repository: Repository, home: Home) -> Path:
    """A project without git has no objects to lend, so its runs share a store of them."""
    shared, own = home.snapshots / project.key, repository.path / "objects"
    with locked(home.snapshots_lock):
        shared.mkdir(parents=True, exist_ok=True)
        # Relative, so that a home can be moved.
        _add_lender(repository, os.path.relpath(shared, own))
    return shared


def _add_lender(repository: Repository, objects: Path | str) -> None:
    """Earlier ones stay: a project that has been renamed has a new store, and needs the old."""
    file, line = repository.path / "objects" / "info" / "alternates", os.fsencode(objects) + b"\n"
    lines = file.read_bytes().splitlines(keepends=True) if file.exists() else []
    if line not in lines:
        write_atomically(file, b"".join([*lines, line]))


async def _files(
    project: Project, repository: Repository, home: Home, forced: Iterable[str]
) -> list[str]:
    with repository.scratch_file() as index:
        git = Git(project.root) if project.git_dir else repository.on_folder(project.root, index)
        tracked, new = await asyncio.gather(
            git.records("ls-files", "-z", "--stage"), git.records("ls-files", "-z", *UNTRACKED)
        )
    paths = [each.partition("\t")[2] + "/" * each.startswith(SUBMODULE) for each in tracked]
    if any(path.endswith("/") for path in paths):
        # What a submodule tracks though it ignores it.
        paths += await git.records("ls-files", "-z", "--cached", "--recurse-submodules")
    paths += outside_environments(project.root, new)
    if home.path.is_relative_to(project.root):
        own_state = f"{home.path.relative_to(project.root)}/"
        paths = [path for path in paths if not path.startswith(own_state)]
    paths = list(dict.fromkeys(await open_nested(repository, project.root, paths)))
    paths += files_under(project.root, (project.prefix + path for path in forced))
    sizes = sizes_on_disk(project.root, paths[: MAX_FILES + 1])
    if len(paths) > MAX_FILES or sum(sizes.values()) > MAX_BYTES:
        raise BadInput(
            f"{project.root} holds more than {MAX_FILES:,} files or {MAX_BYTES >> 30} GB.",
            "List what the work does not need in a .gitignore, or choose a smaller folder.",
        )
    return list(sizes)
