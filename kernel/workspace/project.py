"""The user's folder, and its snapshot at the start of a run."""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from ..errors import BadInput
from ..files import locked, write_atomically
from ..frozen import Frozen
from ..home import Home
from ..text import one_line
from .git import Git
from .repository import SUBMODULE, Repository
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


class Project(Frozen):
    root: Path
    """The top of the git work tree, or the folder itself."""
    prefix: str = ""
    """The way from the root down to the project, with a final slash. Work stays inside it."""
    git_dir: Path | None = None
    object_format: str = "sha1"

    @property
    def folder(self) -> Path:
        return self.root / self.prefix

    @property
    def key(self) -> str:
        """Names what the home keeps for it from run to run."""
        return hashlib.sha256(os.fsencode(self.root)).hexdigest()[:16]


async def locate_project(folder: Path, home: Home) -> Project:
    folder = folder.expanduser().resolve()
    if not folder.is_dir():
        raise BadInput(f"The project folder {folder} does not exist.", "Create it first.")
    if folder in (Path.home().resolve(), Path("/")) or folder.is_relative_to(home.path):
        raise BadInput(
            f"{folder} cannot be the project: it is your home folder, the root or our own state.",
            "Change into a folder for the project, or pass --project-dir.",
        )
    git = Git(folder)
    asked = ("--show-toplevel", "--git-common-dir", "--show-object-format")
    found = await git.attempt("rev-parse", "--path-format=absolute", *asked)
    if not found.succeeded:
        _refuse_if_git_does(folder, found.stderr)
        return Project(root=folder)
    top, git_dir, object_format = os.fsdecode(found.stdout).splitlines()
    root = Path(top).resolve()
    if root != folder and not await _belongs_to(root, folder):
        return Project(root=folder)
    prefix = "".join(f"{part}/" for part in folder.relative_to(root).parts)
    return Project(root=root, prefix=prefix, git_dir=Path(git_dir), object_format=object_format)


def _refuse_if_git_does(folder: Path, said: bytes) -> None:
    """Taken for a plain folder, a checkout would lose its history and what it tracks."""
    reason = said.decode(errors="replace").strip()
    if not re.match(r"fatal: not a git repository \(or any", reason):
        lines = (one_line(line, 300) for line in reason.splitlines() if line.strip())
        raise BadInput(f"Git refuses to work in {folder}.", "\n".join(lines))


async def find_project(folder: Path, home: Home) -> Project | None:
    """For a command that only reads. An idea can be talked over from the home folder too."""
    is_no_project = folder.resolve() in (Path.home().resolve(), Path("/"))
    return None if is_no_project else await locate_project(folder, home)


async def _belongs_to(root: Path, folder: Path) -> bool:
    """A folder that a repository ignores, or that merely lies under dotfiles, stands alone."""
    if root not in folder.parents or Path.home().resolve().is_relative_to(root):
        return False
    git = Git(folder).using(GIT_LITERAL_PATHSPECS="0")
    return not (await git.attempt("check-ignore", "--quiet", ".")).succeeded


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
    """Commit the folder as it is into a new repository. `artifacts` count even if ignored."""
    await repository.create(project.object_format)
    if project.git_dir:
        _borrow_from(project.git_dir, repository)
    head = await last_commit(project)
    files = await _files(project, repository, home, artifacts)
    with repository.scratch_file() as index:
        git = repository.on_folder(project.root, index)
        if starts_run and not project.git_dir:
            git = git.using(GIT_OBJECT_DIRECTORY=_shared_objects(project, repository, home))
        tree = await _stage_anew(git, index, repository.path / "snapshot.index", files)
    return await repository.commit(tree, head, "Snapshot of the folder before the run")


async def _stage_anew(git: Git, index: Path, kept: Path, files: Collection[str]) -> str:
    """With the index that was `kept` from the last snapshot, git reads only what has changed."""
    begun, gone = time.time(), set[str]()
    if kept.exists():
        shutil.copy2(kept, index)
        gone = set(await git.records("ls-files", "-z")).difference(files)
    tree = await stage_known(git, files, gone)
    if index.exists():
        # Git trusts no entry from the index's own second on. One saved as we read is among those.
        os.utime(index, (begun, begun - _CLOCK_SLACK_SECONDS))
        index.replace(kept)
    return tree


async def last_commit(project: Project, name: str = "HEAD") -> str | None:
    if not project.git_dir:
        return None
    wanted = ("--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return (await Git(project.root).attempt("rev-parse", *wanted)).stdout.decode().strip() or None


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
