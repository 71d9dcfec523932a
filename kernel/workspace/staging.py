"""Finds the files in a folder, and takes them into an index as they are on disk."""

import errno
import functools
import os
import re
import stat
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from .git import Git, as_records
from .repository import Repository

# Left out unless tracked, for a new project has no .gitignore yet: what running or installing
# leaves behind would make every two attempts conflict.
_CACHES = ("__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache")
INSTALLED = (*_CACHES, ".venv", "node_modules")
_LEFTOVERS = (*INSTALLED, ".DS_Store")
_NEVER_IMPLIED = re.compile(r"\.git|\.env(\..*)?|.*\.(pem|key|p12)")
_ENVIRONMENT_MARKS = ("/pyvenv.cfg", "/conda-meta/history")
LEFT_OUT = ("--exclude-standard", *(f"--exclude={name}" for name in _LEFTOVERS))
UNTRACKED = ("--others", *LEFT_OUT)


def is_venv(folder: Path) -> bool:
    """A conda environment counts too."""
    return any(os.path.lexists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def outside_environments(root: Path, untracked: Collection[str]) -> list[str]:
    """A venv of any name is no part of the project, though nothing may ignore it."""
    marks = (path.rpartition("/")[0] for path in untracked if path.endswith(_ENVIRONMENT_MARKS))
    folders = (mark.removesuffix("/conda-meta") for mark in marks)
    venvs = tuple(f"{folder}/" for folder in folders if (root / folder / "bin").is_dir())
    return [path for path in untracked if not path.startswith(venvs)]


async def open_nested(repository: Repository, root: Path, paths: Iterable[str]) -> list[str]:
    """Git lists a nested repository as one path, with a final slash. Put its files in its place."""
    opened: list[str] = []
    for listed in paths:
        opened.append(path := listed.removesuffix("/"))
        if path != listed and _is_repository(folder := root / path):
            with repository.scratch_file() as index:
                git = repository.on_folder(folder, index)
                inner = await git.records("ls-files", "-z", *UNTRACKED)
            opened += [f"{path}/{each}" for each in await open_nested(repository, folder, inner)]
    return opened


def _is_repository(folder: Path) -> bool:
    return os.path.lexists(folder / ".git") and not folder.is_symlink()


def files_under(root: Path, paths: Iterable[str]) -> list[str]:
    """These paths and what is below them, whether or not git ignores it.

    Naming a folder does not bring in the dependencies or the keys that lie in it.
    """
    found: list[str] = []
    for path in paths:
        found.append(path)
        if (root / path).resolve() != root / path:
            continue
        for parent, folders, files in os.walk(root / path):
            folders[:] = [name for name in folders if name not in (".git", *INSTALLED)]
            names = (name for name in folders + files if not _NEVER_IMPLIED.fullmatch(name))
            found += [str(Path(parent, name).relative_to(root)) for name in names]
    return found


def sizes_on_disk(root: Path, paths: Iterable[str]) -> dict[str, int]:
    """Of those paths that are a file or a link, and are reached without following a link."""

    @functools.cache
    def is_real(folder: str) -> bool:
        return (root / folder).is_dir() and (root / folder).resolve() == root / folder

    sizes, top = dict[str, int](), f"{root}/"
    for path in paths:
        # Without pathlib or `suppress`, which would take most of a snapshot's time.
        try:
            status = os.lstat(top + path)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
                raise
            continue
        is_file = stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)
        if is_file and is_real(path.rpartition("/")[0]):
            sizes[path] = status.st_size
    return sizes


def misspelt(root: Path, paths: Iterable[str]) -> set[str]:
    """Of paths that differ in case alone, those that the folder's own listing does not have.

    A disk that ignores case finds a renamed file under its old name too.
    """

    @functools.cache
    def names_in(folder: Path) -> set[str]:
        names = (each.name for each in folder.iterdir()) if folder.is_dir() else ()
        return {unicodedata.normalize("NFC", name) for name in names}

    def is_listed(path: str) -> bool:
        parts = unicodedata.normalize("NFC", path).split("/")
        return all(name in names_in(root.joinpath(*parts[:n])) for n, name in enumerate(parts))

    spellings: dict[str, set[str]] = {}
    for path in paths:
        spellings.setdefault(path.casefold(), set()).add(path)
    rivals = (path for alike in spellings.values() if len(alike) > 1 for path in alike)
    return {path for path in rivals if not is_listed(path)}


async def stage(git: Git, paths: Iterable[str], gone: Collection[str] = ()) -> str:
    """Make the index match the disk at these paths, and return the index as a tree."""
    wanted = set(paths).difference(gone)
    present = sizes_on_disk(git.cwd, wanted).keys()
    return await stage_known(git, present, wanted.union(gone) - present)


async def stage_known(git: Git, present: Collection[str], gone: Collection[str]) -> str:
    """As `stage`, for a caller that has just looked at the disk."""
    if gone:
        await git("update-index", "-z", "--force-remove", "--stdin", stdin=as_records(gone))
    if present:
        adding = as_records(sorted(present))
        await git("update-index", "-z", "--add", "--remove", "--replace", "--stdin", stdin=adding)
    return await git.line("write-tree")
