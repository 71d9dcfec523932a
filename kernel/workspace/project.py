"""The user's folder, and the repository that it belongs to."""

import hashlib
import os
import re
from pathlib import Path

from ..errors import BadInput
from ..frozen import Frozen
from ..home import Home, is_no_project
from ..text import one_line
from .git import Git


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
    if is_no_project(folder) or folder.is_relative_to(home.path):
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
    return None if is_no_project(folder) else await locate_project(folder, home)


async def _belongs_to(root: Path, folder: Path) -> bool:
    """A folder that a repository ignores, or that merely lies under dotfiles, stands alone."""
    if root not in folder.parents or Path.home().resolve().is_relative_to(root):
        return False
    git = Git(folder).using(GIT_LITERAL_PATHSPECS="0")
    return not (await git.attempt("check-ignore", "--quiet", ".")).succeeded


async def last_commit(project: Project, name: str = "HEAD") -> str | None:
    if not project.git_dir:
        return None
    wanted = ("--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return (await Git(project.root).attempt("rev-parse", *wanted)).stdout.decode().strip() or None
