"""Lists what the user's folder has beside its snapshot, and decides what copies get of it."""

import asyncio
import os
import re
import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from ...text import counted, listed
from ..changes import Entry
from ..git import as_records
from ..paths import folder_of, folders_above, folders_holding, lies_in
from ..project import Project
from ..repository import Repository
from ..staging import UNTRACKED
from ..surroundings import Surroundings
from .cloning import CloneSource
from .git_folder import GitState
from .ignored import Ignored, sort_ignored
from .pythons import BorrowedPython, find_pythons
from .requirements import NATIVE_SOURCE, is_dependency_file

INCLUDE_FILE = ".worktreeinclude"
# An ignored folder with more files is linked. In one with more bytes, the large files are.
MAX_CLONED_FILES = 20_000
MAX_CLONED_BYTES = 256 * 1024 * 1024
LARGE_FILE_BYTES = 256 * 1024


@dataclass(frozen=True)
class Borrowed:
    files: Mapping[str, Entry]
    """The snapshot's, from the root."""
    dependency_files: list[str]
    ignored: Ignored
    clones: dict[str, CloneSource]
    """By path from the root. Python environments are made anew, and are not among them."""
    pythons: list[BorrowedPython]
    withheld: list[str]
    """The secrets that are not lent."""
    not_lent: list[str]
    """`withheld`, and the build output and caches that are left out but that a test may need."""
    empty_folders: list[str]
    outdated: list[str]
    """Compiled files that are older than a source file, in the user's folder already."""

    def describe(self) -> tuple[str, ...]:
        environments = [each.environment.label for each in self.pythons]
        packages = [path for path in self.ignored.node_modules if path in self.clones]
        others = [path for path in self.clones if path not in packages]
        rest = [f"{counted(len(others), 'ignored path')}: {listed(others)}"] if others else []
        return (*environments, *([listed(packages)] if packages else []), *rest)

    def readable(self, project: Project) -> list[Path]:
        """What copies read in the user's folder. A link there must not open up anything else."""
        environments = [each.environment for each in self.pythons]
        paths = [path for each in environments for path in (each.prefix, *each.sites) if path]
        paths += [each.interpreter.parents[1] for each in environments] + [Path(sys.prefix)]
        paths += [each.path for each in self.clones.values() if each.as_link or each.links_above]
        own = [project.root, *([project.git_dir.resolve()] if project.git_dir else [])]
        real = (Path(os.path.realpath(path)) for path in paths)
        return [path for path in real if path not in own and any(map(path.is_relative_to, own))]


def include_line(path: str) -> str:
    """For `.worktreeinclude`."""
    return re.sub(r"[\\*?\[]|^[#!]| $", r"\\\g<0>", path)


async def find_borrowed(
    surroundings: Surroundings, repository: Repository, base: str, git: GitState, has_setup: bool
) -> Borrowed:
    """With `has_setup`, the user's command makes the environments that lie in the project."""
    project, home = surroundings.project, surroundings.home
    files, (tops, new) = await asyncio.gather(
        repository.files(base), _left_out(project, repository, base, git)
    )
    if home.path.is_relative_to(project.root):
        new.add(str(home.path.relative_to(project.root)))
    data = await _ignored_as_a_whole(project, repository, tops)
    ignored = await asyncio.to_thread(sort_ignored, project.root, tops, new, data)
    caches = [path for path in ignored.caches if path.rpartition("/")[2] == ".cache"]
    included = await _included(project, repository, [*ignored.secrets, *ignored.outputs, *caches])
    lent = _holders(included) | included
    withheld = _without_included(project.root, ignored.secrets, included, lent)
    # Cargo's `target/` is too large to lend, and each command that needs it builds it.
    others = [path for path in (*ignored.outputs, *caches) if not _is_cargos(project.root / path)]
    ignored.caches = [path for path in ignored.caches if path not in lent]
    if has_setup:
        ignored.caches += [*ignored.venvs, *ignored.node_modules]
        ignored.venvs, ignored.node_modules = [], []
    dependency_files = list(filter(is_dependency_file, files))
    clones = _clones(project.root, ignored, included, {*new, *withheld, *caches}, tops)
    hidden = surroundings.confinement.bounds.hidden
    folders = [*ignored.folders, *(path for path in others if (project.root / path).is_dir())]
    return Borrowed(
        files=files,
        dependency_files=dependency_files,
        ignored=ignored,
        clones={path: each for path, each in clones.items() if _may_follow(each, project, hidden)},
        pythons=await find_pythons(surroundings, ignored.venvs, dependency_files, files),
        withheld=withheld,
        not_lent=[*withheld, *(path for path in others if path not in lent)],
        empty_folders=sorted(set(folders) - _holders(ignored.plain)),
        outdated=_outdated(project.root, ignored.compiled, files),
    )


async def _left_out(
    project: Project, repository: Repository, base: str, state: GitState
) -> tuple[list[str], set[str]]:
    """The paths that the snapshot lacks, and those among them that are new rather than ignored."""
    with repository.scratch_file() as index:
        git = repository.on_folder(project.root, index)
        await git("read-tree", base)
        excludes = Path(state.excludes_file or "").expanduser()
        own = [f"--exclude-from={excludes}"] if (project.root / excludes).is_file() else []
        tops, new = await asyncio.gather(
            git.records("ls-files", "-z", "--others", "--directory"),
            git.records("ls-files", "-z", *UNTRACKED, *own),
        )
    return [path.rstrip("/") for path in tops], {path.rstrip("/") for path in new}


async def _ignored_as_a_whole(
    project: Project, repository: Repository, tops: list[str]
) -> set[str]:
    """Git also lists a folder such as `static` if it holds nothing but an ignored `dist`."""
    if not tops:
        return set()
    with repository.scratch_file() as index:
        git = repository.on_folder(project.root, index).using(GIT_LITERAL_PATHSPECS="0")
        asked = as_records(f"./{path}" for path in tops)
        found = await git.attempt("check-ignore", "-z", "--stdin", "--no-index", stdin=asked)
    return {path.removeprefix("./") for path in os.fsdecode(found.stdout).split("\0") if path}


def _holders(paths: Iterable[str]) -> set[str]:
    return {folder[:-1] for folder in folders_holding(paths)}


def _without_included(
    root: Path, paths: Iterable[str], included: Collection[str], lent: Collection[str]
) -> list[str]:
    """The paths that are not lent. A folder that is lent in part gives its other entries."""
    left: list[str] = []
    for path in paths:
        if path not in lent:
            left.append(path)
        elif path not in included:
            children = sorted(f"{path}/{child.name}" for child in (root / path).iterdir())
            left += _without_included(root, children, included, lent)
    return left


def _is_cargos(folder: Path) -> bool:
    return folder.name == "target" and folder.with_name("Cargo.toml").exists()


async def _included(project: Project, repository: Repository, paths: list[str]) -> set[str]:
    """The files at and below these paths that `.worktreeinclude` lists. Git matches its syntax."""
    included: set[str] = set()
    for folder in {"", project.prefix}:
        listing = project.root / folder / INCLUDE_FILE
        inside = [path.removeprefix(folder) for path in paths if path.startswith(folder)]
        if inside and listing.is_file():
            with repository.scratch_file() as index:
                options = ("--others", "--ignored", f"--exclude-from={listing}", "--", *inside)
                git = repository.on_folder(project.root / folder, index)
                found = await git.records("ls-files", "-z", *options)
            included |= {folder + path for path in found}
    return included


def _clones(
    root: Path, ignored: Ignored, included: Collection[str], refused: set[str], tops: list[str]
) -> dict[str, CloneSource]:
    """Whole folders where it can be, so that a copy has few things to keep track of."""
    sizes = {**ignored.plain, **dict.fromkeys([*ignored.compiled, *included], 0)}
    apart = {*ignored.venvs, *ignored.node_modules, *ignored.secrets, *ignored.outputs, *refused}
    mixed = _holders(apart) | apart
    starts, groups = set(tops), dict[str, list[str]]()
    for path in sizes:
        chain = [*(above[:-1] for above in reversed(folders_above(folder_of(path)))), path]
        below_top = chain[next(n for n, each in enumerate(chain) if each in starts) :]
        groups.setdefault(next((e for e in below_top if e not in mixed), path), []).append(path)
    clones = {path: _packages(root / path) for path in ignored.node_modules}
    for top, paths in groups.items():
        is_large = sum(map(sizes.__getitem__, paths)) > MAX_CLONED_BYTES
        links_above = LARGE_FILE_BYTES if is_large else None
        clones[top] = CloneSource(
            root / top, as_link=len(paths) > MAX_CLONED_FILES, links_above=links_above
        )
    return without_paths(clones, ignored.caches)


def _packages(folder: Path) -> CloneSource:
    """Even a `node_modules` that is a link is cloned, since tools write into it."""
    if folder.is_symlink():
        return CloneSource(folder.resolve(), moved_from=folder)
    return CloneSource(folder)


def _may_follow(source: CloneSource, project: Project, hidden: Iterable[Path]) -> bool:
    """A link in the project must not get a credential store cloned into the copy."""
    others = (path for path in hidden if path != project.root)
    return not source.moved_from or not (
        project.root.is_relative_to(source.path)
        or any(
            path.is_relative_to(source.path) or source.path.is_relative_to(path) for path in others
        )
    )


def without_paths(
    clones: Mapping[str, CloneSource], paths: Iterable[str]
) -> dict[str, CloneSource]:
    unwanted = set(paths)
    left = {top: source for top, source in clones.items() if not lies_in(top, unwanted)}
    inside: dict[str, set[str]] = {}
    for path in unwanted:
        for top in (above[:-1] for above in folders_above(folder_of(path))):
            if top in left:
                inside.setdefault(top, set()).add(path.removeprefix(top))
    return left | {
        top: replace(left[top], without=left[top].without | below) for top, below in inside.items()
    }


def _outdated(root: Path, compiled: list[str], files: Iterable[str]) -> list[str]:
    if not compiled:
        return []
    sources = (root / path for path in files if NATIVE_SOURCE.search(path))
    newest = max((path.stat().st_mtime for path in sources if path.exists()), default=0)
    return [path for path in compiled if (root / path).stat().st_mtime < newest]
