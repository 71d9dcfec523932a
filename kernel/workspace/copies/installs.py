"""Decides what must be installed for a commit. Nothing, if no dependency file changed."""

import functools
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..changes import ABSENT, Change, Entry
from ..paths import folder_of, folders_above
from ..project import Project
from ..repository import Repository
from ..toolchains import NODE_LOCKS
from .borrowed import Borrowed
from .node_packages import NodePackages
from .python_environments import Distribution
from .python_installs import PythonProject
from .pythons import BorrowedPython
from .requirements import (
    NATIVE_SOURCE,
    PYTHON_FILE,
    is_dependency_file,
    names_in,
    what_installs,
)
from .setup_steps import Step, is_sample

_NODE_FILES = ("package.json", "pnpm-workspace.yaml", ".npmrc", ".yarnrc.yml", *NODE_LOCKS)
_PYTHON_EXTENSION = re.compile(r"\.(cpython-[^/]+|abi3|pypy[^/]+)\.so$")


class ChangedFile(NamedTuple):
    path: str
    old: bytes
    new: bytes


async def changed_dependency_files(
    repository: Repository, work: Iterable[Change]
) -> list[ChangedFile]:
    async def content(entry: Entry) -> bytes:
        return b"" if entry.mode == ABSENT else await repository.read(entry.blob)

    files = [
        ChangedFile(change.path, await content(change.old), await content(change.new))
        for change in work
        if is_dependency_file(change.path)
    ]
    return [f for f in files if what_installs(f.path, f.old) != what_installs(f.path, f.new)]


@dataclass(frozen=True)
class Installs:
    project: Project
    borrowed: Borrowed
    work: Sequence[Change]
    changed: Sequence[ChangedFile]

    @property
    def key(self) -> object:
        """Equal for commits that one install serves."""
        files = tuple((each.path, what_installs(each.path, each.new)) for each in self.changed)
        sources = tuple(change.new for change in self._native_changes)
        return files, sources if any(map(self._may_build_extension, self._python_folders)) else ()

    @property
    def stale(self) -> list[str]:
        """The user's compiled files that may not match this commit's sources."""
        return self.borrowed.ignored.compiled if self._native_changes else self.borrowed.outdated

    @property
    def stale_extensions(self) -> list[str]:
        return list(filter(_PYTHON_EXTENSION.search, self.stale))

    def steps(self, root: Path, outside_python: Path) -> list[Step]:
        """`root` holds the commit's files."""
        changed = [each.path for each in self.changed]
        installed = {folder_of(path) for path in self.borrowed.ignored.node_modules}
        if any((above / "node_modules").is_dir() for above in self.project.root.parents):
            installed.add("")
        installed |= {folder_of(p) for p in self.borrowed.clones if p.endswith(".pnp.cjs")}
        for_node = [path for path in changed if path.rpartition("/")[2] in _NODE_FILES]
        pythons = (self._python(root, each, outside_python) for each in self._python_folders)
        return [
            *self.node_packages(root).installs(installed, for_node),
            *filter(None, (each.install() for each in pythons)),
            *self._lock_updates(root, changed),
        ]

    def node_packages(self, root: Path) -> NodePackages:
        return NodePackages(root, self.project.prefix, self.folders_with("package.json"))

    def folders_with(self, *names: str) -> set[str]:
        return {folder_of(path) for path in self._files if path.rpartition("/")[2] in names}

    def dropped_from(self, python: BorrowedPython, root: Path) -> set[str]:
        """What the work no longer asks for, and nothing else that is installed needs."""
        # A lock file is not yet up to date, and would still name it.
        changed = (each for each in self.changed if not each.path.endswith(".lock"))
        before = [each.old for each in changed if self._bears_on(each.path, python.folder)]
        if not before:
            return set()
        files = (root / path for path in self._files if PYTHON_FILE.search(path))
        now = [file.read_bytes() for file in files if file.suffix != ".lock" and file.is_file()]
        ours = {each.name for each in python.own.distributions}
        gone = names_in(before) - names_in(now) - ours - {"pip", "setuptools"}
        return _needed_by_no_other(gone, ours, python.environment.distributions)

    @functools.cached_property
    def _files(self) -> set[str]:
        """The commit's dependency files."""
        removed = {change.path for change in self.work if change.new.mode == ABSENT}
        added = (change.path for change in self.work if is_dependency_file(change.path))
        return {*self.borrowed.dependency_files, *added} - removed

    @property
    def _native_changes(self) -> list[Change]:
        return [change for change in self.work if NATIVE_SOURCE.search(change.path)]

    @functools.cached_property
    def _python_folders(self) -> list[str]:
        """A project inside a workspace is installed from the workspace."""
        prefix = self.project.prefix
        locked = {
            f for f in self.folders_with("uv.lock", "poetry.lock") if not is_sample(f, prefix)
        }
        inside = {each.folder for each in self.borrowed.pythons if each.path}
        folders = locked | {folder for folder in inside if not is_sample(folder, prefix)}
        return sorted(folders if any(map(prefix.startswith, folders)) else folders | {prefix})

    def _python(self, root: Path, folder: str, outside_python: Path) -> PythonProject:
        serving = [each for each in self.borrowed.pythons if each.folder == folder]
        outside = [each for each in self.borrowed.pythons if each.path is None]
        python = next(iter(serving or outside), None)
        files = [path for path in self._files if self._bears_on(path, folder)]
        changed = [each for each in self.changed if self._bears_on(each.path, folder)]
        is_python = any(folder_of(path) == folder for path in files)
        is_in_use = bool(changed) or (is_python and self.project.prefix.startswith(folder))
        inside = python and python.path
        return PythonProject(
            folder=folder,
            path=root / folder,
            files=[path.removeprefix(folder) for path in files],
            changed={each.path.removeprefix(folder): each.old for each in changed},
            venv=inside.removeprefix(folder) if inside else str(outside_python),
            origin=python.origin if python and serving else "path",
            installed=python.environment.names if python else (),
            installed_from=self._installed_from(python, folder) if python else (),
            needs_extension=self._needs_extension(folder, python),
            is_optional=not is_in_use,
        )

    def _installed_from(self, python: BorrowedPython, folder: str) -> set[str]:
        top = self.project.root / folder
        sources = (each.source for each in python.own.distributions if each.source)
        inside = (source.relative_to(top) for source in sources if source.is_relative_to(top))
        return {"".join(f"{part}/" for part in each.parts) for each in inside}

    def _bears_on(self, path: str, folder: str) -> bool:
        """Whether it is a dependency file of the Python project in that folder."""
        if not PYTHON_FILE.search(path):
            return False
        place = folder_of(path)
        owner = next((each for each in folders_above(place) if each in self._python_folders), None)
        is_for_tests = place.removeprefix(folder) in ("test/", "tests/") and path.endswith(".txt")
        return owner == folder and (is_for_tests or not is_sample(place, folder))

    def _may_build_extension(self, folder: str) -> bool:
        return any(folder + name in self._files for name in ("setup.py", "pyproject.toml"))

    def _needs_extension(self, folder: str, python: BorrowedPython | None) -> bool:
        if in_place := self._extensions_in(folder):
            is_stale = not set(in_place).isdisjoint(self.stale)
        else:
            # It lies only among the installed files, where nothing tells what it was built from.
            is_stale = python is not None and bool(python.own.built_files())
        return is_stale and self._may_build_extension(folder) and self._has_native_source(folder)

    def _has_native_source(self, folder: str) -> bool:
        paths = {*self.borrowed.files, *(change.path for change in self.work)}
        paths -= {change.path for change in self.work if change.new.mode == ABSENT}
        return any(path.startswith(folder) and NATIVE_SOURCE.search(path) for path in paths)

    def _extensions_in(self, folder: str) -> list[str]:
        inside = (path for path in self.borrowed.ignored.compiled if path.startswith(folder))
        return list(filter(_PYTHON_EXTENSION.search, inside))

    def _lock_updates(self, root: Path, changed: Collection[str]) -> list[Step]:
        """Go and Cargo fetch as they build. Only their lock files need a step."""
        steps = {
            Step(folder_of(path), "go list -mod=mod -deps -test ./...", ("go.mod", "go.sum"), True)
            for path in changed
            if path.rpartition("/")[2] == "go.mod" and (root / path).exists()
        }
        for path in (path for path in changed if path.rpartition("/")[2] == "Cargo.toml"):
            above = (f for f in folders_above(folder_of(path)) if f"{f}Cargo.lock" in self._files)
            if (folder := next(above, None)) is not None:
                steps.add(Step(folder, "cargo update --workspace", ("Cargo.lock",), True))
        return sorted(steps, key=Step.describe)


def _needed_by_no_other(
    gone: set[str], ours: set[str], installed: Collection[Distribution]
) -> set[str]:
    """The project's own metadata is from before the work, and so has no say."""
    staying = [each for each in installed if each.name not in gone | ours]
    while needed := gone and gone & {name for each in staying for name in each.requires()}:
        gone = gone - needed
        staying = [each for each in installed if each.name in needed]
    return gone
