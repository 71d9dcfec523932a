"""Makes what a copy needs beside a commit's files: borrowed, then installed, then built.

Each install and build runs once, in whichever copy needs it first. The others clone its result.
"""

import asyncio
import os
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..caches import CacheUser
from ..changes import SYMLINK
from ..environment import is_setup_command
from ..redirect import Redirect
from ..surroundings import Surroundings
from .borrowed import Borrowed, without_paths
from .builds import Builds, install_prerequisites, plan_builds
from .cloning import CloneSource
from .commands import SetupResult, run_step, shown, variables_for
from .copy import Copy
from .git_folder import GitState
from .ignored import Ignored, is_downloaded, sort_ignored
from .installs import Installs
from .layout import OUTSIDE_PYTHON, path_in, root_in
from .own_code import OwnCode, own_code
from .placed_clones import Clones
from .python_environments import distributions_in
from .pythons import BorrowedPython
from .setup_steps import Step
from .thin_venv import ThinVenv, replace_plain_install, sites_of

_GENERATED_CODE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|css|html|go|rs|c|h|cc|cpp|java|rb|wasm)$")


@dataclass(frozen=True)
class Preparation:
    clones: Clones
    made: Ignored = field(default_factory=Ignored)
    """What the steps made."""
    lock_files: dict[str, bytes] = field(default_factory=dict[str, bytes])
    """As the steps left them, by path from the root."""
    problem: str = ""
    only_for: str | None = None
    """If a setup command built from the sources: the one commit that this fits."""
    only_in: Path | None = None
    """If a build folder holds paths that cannot be rewritten: the one copy that this fits."""

    def fits(self, commit: str, copy: Copy) -> bool:
        return self.only_for in (None, commit) and self.only_in in (None, copy.place)


class Installed:
    """The results of installs. A worker shares them among runs with the same dependency files."""

    def __init__(self, store: Path) -> None:
        self.store = store
        self.results: defaultdict[object, list[Preparation]] = defaultdict(list)
        self.locks: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)


class Preparer:
    def __init__(
        self,
        surroundings: Surroundings,
        borrowed: Borrowed,
        git: GitState,
        store: Path,
        setup: str | None,
        build: str,
        installed: Installed | None = None,
    ) -> None:
        self.on_step: Callable[[str], Awaitable[None]] | None = None
        self.showing: Callable[[str], AbstractContextManager[object]] = nullcontext
        self.marks = {path.rpartition("/")[2] for path in borrowed.dependency_files}
        self._surroundings = surroundings
        self._borrowed = borrowed
        self._git = git
        self._store = store
        self._setup = setup
        self._is_off = setup is not None and not is_setup_command(setup)
        self._build = build
        self._links = [path for path, entry in borrowed.files.items() if entry.mode == SYMLINK]
        self._prerequisites = install_prerequisites(borrowed.files, borrowed.dependency_files)
        self._installed = installed or Installed(store)
        self._built: dict[object, Preparation] = {}
        self._thin_venvs: dict[object, CloneSource] = {}
        self._locks: defaultdict[object, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def add_clones(self, copy: Copy, clones: Clones) -> None:
        if copy.clones != clones:
            await copy.copy_times_from_project(self._prerequisites)
            await copy.add_clones(clones, self._links, self._git)

    async def configure(self, copy: Copy, role: CacheUser) -> None:
        await self._surroundings.configure(copy, role, self.marks)
        copy.variables = variables_for(copy, self._borrowed.pythons) | copy.variables
        if copy.confinement.sandbox is None:
            # Nothing else would keep bytecode out of the user's packages.
            copy.variables["PYTHONDONTWRITEBYTECODE"] = "1"
        python = copy.path_of(OUTSIDE_PYTHON)
        own = [copy.place / "tree", copy.place / "commands", *{self._store, self._installed.store}]
        copy.confinement = copy.confinement.widened(
            readable=own, writable=[python] if python.is_dir() else []
        )

    async def installed(self, copy: Copy, commit: str, installs: Installs) -> Preparation:
        async with self._installed.locks[installs.key]:
            known = self._installed.results[installs.key]
            if fitting := next((each for each in known if each.fits(commit, copy)), None):
                return fitting
            prepared = await self._install(copy, commit, installs)
            # A registry that was down may be up at the next try.
            if not prepared.problem:
                known.append(prepared)
            return prepared

    def reuse_for(self, installs: Installs, prepared: Preparation) -> None:
        """For the commit that differs from an installed one by its refreshed lock files alone."""
        self._installed.results[installs.key].append(prepared)

    async def built(
        self, copy: Copy, commit: str, installs: Installs, installed: Preparation, role: CacheUser
    ) -> Preparation:
        key = commit, installed.only_in
        async with self._locks[key]:
            if key in self._built:
                return self._built[key]
            builds = self.plan_builds(copy.root, installs, installed.made)
            stale = set(installs.stale) - set(installed.made.compiled)
            clones = without_paths(installed.clones, {*builds.replaced, *stale})
            is_incremental = any(step.is_incremental for step in builds.steps)
            if is_incremental:
                built = await self._build_in_place(copy, clones, builds.steps, installs, role)
            elif builds.steps:
                built = await self._run(copy, clones, builds.steps, installs, self._store)
            else:
                built = Preparation(clones)
            if built.problem:
                # What a failed build leaves is not to be trusted.
                return replace(built, clones=without_paths(clones, builds.targets))
            if not is_incremental:
                self._built[key] = built
            return built

    def plan_installs(self, root: Path, outside_python: Path, installs: Installs) -> list[Step]:
        if self._setup is None:
            return installs.steps(root, outside_python)
        return [] if self._is_off else [Step(self._surroundings.project.prefix, self._setup)]

    def plan_builds(self, root: Path, installs: Installs, made: Ignored) -> Builds:
        ignored = self._borrowed.ignored.together_with(made)
        packages = installs.node_packages(root)
        builds = plan_builds(root, ignored, packages, self._borrowed.files, self._build)
        return Builds((), builds.replaced | builds.targets) if self._is_off else builds

    async def _install(self, copy: Copy, commit: str, installs: Installs) -> Preparation:
        clones = without_paths(self._borrowed.clones, installs.stale_extensions)
        for python in self._borrowed.pythons:
            dropped = frozenset(installs.dropped_from(python, copy.root))
            clones[python.path or OUTSIDE_PYTHON] = self._thin_venv(python, dropped)
        await self.add_clones(copy, clones)
        steps = self.plan_installs(copy.root, copy.path_of(OUTSIDE_PYTHON), installs)
        if not steps:
            return Preparation(clones)
        prepared = await self._run(copy, clones, steps, installs, self._installed.store)
        if any(path.endswith("/meson-private/coredata.dat") for path in prepared.made.output_files):
            # meson-python imports from its build folder, and brings it up to date by itself.
            return replace(prepared, made=Ignored(), only_in=copy.place)
        if self._setup is None:
            # An install may build too, as npm's `prepare` does. Builds are made for each commit.
            return replace(prepared, clones=without_paths(prepared.clones, prepared.made.outputs))
        only_for = commit if _comes_from_sources(prepared.made) else None
        return replace(prepared, made=Ignored(compiled=prepared.made.compiled), only_for=only_for)

    def _thin_venv(self, python: BorrowedPython, dropped: frozenset[str]) -> CloneSource:
        key = python.path, dropped
        if key not in self._thin_venvs:
            project, folder = self._surroundings.project, _new_folder(self._installed.store)
            # It is made for a copy that does not exist, and cloned from there into real ones.
            place = self._store.with_name("none")
            redirect = Redirect(project.root, root_in(place, project))
            stands_at = path_in(place, project, python.path or OUTSIDE_PYTHON)
            venv = ThinVenv(python.environment, python.own, redirect, stands_at, dropped)
            venv.make(folder / "venv", folder / "borrowed")
            self._thin_venvs[key] = CloneSource(folder / "venv", made_in=place)
        return self._thin_venvs[key]

    async def _run(
        self, copy: Copy, clones: Clones, steps: Sequence[Step], installs: Installs, store: Path
    ) -> Preparation:
        await self.add_clones(copy, clones)
        problem, cause = await self._run_steps(copy, steps, installs)
        if problem:
            await copy.check_out_again()
            return Preparation(clones, problem=problem)
        lock_files = _lock_files(copy, steps)
        paths = await copy.changed_paths()
        made = sort_ignored(copy.root, [path for path in paths if path != OUTSIDE_PYTHON])
        venvs = [*made.venvs, *([OUTSIDE_PYTHON] if OUTSIDE_PYTHON in paths else [])]
        sites = [site for venv in venvs for site in sites_of(copy.path_of(venv))]
        installed = [_own_code_in(site, copy, self._borrowed.files) for site in sites]
        for own, site in zip(installed, sites, strict=True):
            replace_plain_install(own, site)
        if any(step.builds_extension for step in steps) and not _has_extension(made, installed):
            problem = f"the project's compiled extension no longer builds. {cause}".rstrip(". ")
        kept = await asyncio.to_thread(copy.save_clones, _new_folder(store), paths)
        await copy.check_out_again()
        return Preparation(without_paths(kept, made.caches), made, lock_files, problem)

    async def _build_in_place(
        self, copy: Copy, clones: Clones, steps: Sequence[Step], installs: Installs, role: CacheUser
    ) -> Preparation:
        """What is built stays in this copy. An agent runs its builds itself."""
        await self.add_clones(copy, clones)
        copy.restore_cargo_targets(installs.folders_with("Cargo.toml"), role)
        outcome = await self._run_steps(copy, steps if role == "check" else (), installs)
        copy.clones = clones
        return Preparation(clones, problem=outcome.problem)

    async def _run_steps(
        self, copy: Copy, steps: Sequence[Step], installs: Installs
    ) -> SetupResult:
        copy.clones, outcome = None, SetupResult()
        for step in steps:
            await self.configure(copy, "check")
            installs.node_packages(copy.root).refresh_local_packages()
            await self._note(shown(step, copy.place))
            with self.showing(shown(step, copy.place)):
                outcome = await run_step(step, copy)
            if outcome.problem and not step.is_optional:
                return outcome
            if outcome.problem:
                await self._note(outcome.problem)
        return SetupResult(cause=outcome.cause)

    async def _note(self, text: str) -> None:
        if self.on_step:
            await self.on_step(text)


def _new_folder(store: Path) -> Path:
    return store / os.urandom(4).hex()


def _lock_files(copy: Copy, steps: Sequence[Step]) -> dict[str, bytes]:
    """Where a tool wrote the copy's full path into one, that becomes the project's."""
    mirror = os.fsencode(copy.place / "tree")
    files = (copy.root / step.folder / name for step in steps for name in step.lock_files)
    return {
        str(file.relative_to(copy.root)): file.read_bytes().replace(mirror, b"")
        for file in files
        if file.is_file() and file.resolve() == file
    }


def _own_code_in(site: Path, copy: Copy, files: Collection[str]) -> OwnCode:
    installed = distributions_in([site])
    own = [each for each in installed if each.source and each.source.is_relative_to(copy.root)]
    return own_code(own, copy.root, files)


def _has_extension(made: Ignored, installed: Iterable[OwnCode]) -> bool:
    """Some builds skip their extension when the compiler fails, and still exit with 0."""
    in_place = any(path.endswith(".so") for path in (*made.compiled, *made.output_files))
    return in_place or any(own.built_files() for own in installed)


def _comes_from_sources(made: Ignored) -> bool:
    code = (path for path in made.plain if _GENERATED_CODE.search(path) and not is_downloaded(path))
    return bool(made.output_files or made.compiled or any(code))
