"""Hands out copies. Agents and checks take turns in them, and a new one is made if all are busy."""

import os
import tempfile
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Iterable
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ...seed.patterns import is_covered
from ...text import listed
from ..bounds import close_temp_around
from ..caches import Caches, CacheUser
from ..changes import Entry
from ..checkouts import Checkout
from ..environment import Environment, is_setup_command
from ..merging import with_entries
from ..paths import folders_holding
from ..repository import Repository
from ..snapshots import take_snapshot
from ..surroundings import Surroundings
from ..trash import discard
from .borrowed import INCLUDE_FILE, Borrowed, find_borrowed
from .cloning import CloneSource
from .commands import modules_from_elsewhere, shown
from .copy import Copy
from .git_folder import git_state
from .ignored import Ignored
from .installs import Installs, changed_dependency_files
from .preparing import Installed, Preparation, Preparer
from .slots import Slots


class Copies:
    def __init__(
        self,
        surroundings: Surroundings,
        repository: Repository,
        base: str,
        borrowed: Borrowed,
        preparer: Preparer,
        folder: Path,
    ) -> None:
        self.environment = Environment(
            sandbox=surroundings.sandbox_name,
            borrowed=borrowed.describe(),
            withheld=tuple(borrowed.withheld),
        )
        self.on_change: Callable[[Environment], Awaitable[None]] | None = None
        self.opened = time.time_ns()
        """A time before any copy was made, in nanoseconds."""
        self._surroundings = surroundings
        self._repository = repository
        self._base = base
        self._borrowed = borrowed
        self._preparer = preparer
        self._folder = folder
        self._folders = folders_holding(borrowed.files)
        self._slots = Slots(self._new_copy)
        self._imports_are_proven = False
        self._base_builds: bool | None = None
        preparer.on_step = self._note_step

    def borrow(
        self, commit: str, preferred: Path | None = None
    ) -> AbstractAsyncContextManager[Checkout]:
        """For a check. Nothing that an agent did in the copy is left."""
        return self.borrow_as("check", commit, preferred)

    @property
    def for_agents(self) -> "_View":
        return _View(self, "agent")

    @property
    def left_out(self) -> list[str]:
        """What the user's folder has, and a copy gets only if `.worktreeinclude` lists it."""
        return self._borrowed.not_lent

    @property
    def lent(self) -> list[str]:
        """The ignored files that a copy gets, other than installed packages."""
        return sorted(self._borrowed.clones.keys() - {*self._borrowed.ignored.node_modules})

    @property
    def lent_secrets(self) -> list[str]:
        return sorted({*self._borrowed.ignored.secrets} - {*self._borrowed.withheld})

    def lending(self, paths: Collection[str]) -> "_View":
        """For checks that get some of what is left out."""
        return _View(self, "check", paths)

    @asynccontextmanager
    async def borrow_as(
        self,
        role: CacheUser,
        commit: str,
        preferred: Path | None = None,
        also_lent: Collection[str] = (),
    ) -> AsyncGenerator[Copy]:
        async with self._slots.take(preferred) as copy:
            with self._preparer.showing("preparing a copy"):
                await self._prepare(copy, commit, role, also_lent)
            yield copy

    def show_setup_by(self, showing: Callable[[str], AbstractContextManager[object]]) -> None:
        """It is entered, with what is going on, around each part of the preparation of a copy."""
        self._preparer.showing = showing

    async def _prepare(
        self, copy: Copy, commit: str, role: CacheUser, also_lent: Collection[str]
    ) -> None:
        installs, prepared = await self._install(copy, commit)
        if not prepared.problem:
            prepared = await self._build(copy, commit, installs, prepared, role)
        root = self._surroundings.project.root
        await self._preparer.add_clones(
            copy, {**{p: CloneSource(root / p) for p in also_lent}, **prepared.clones}
        )
        installs.node_packages(copy.root).refresh_local_packages()
        copy.restore_cargo_targets(installs.folders_with("Cargo.toml"), role)
        copy.make_folders(self._borrowed.empty_folders)
        await self._preparer.configure(copy, role)
        copy.setup_problem = prepared.problem or await self._prove_imports(copy)
        if prepared.problem and self._borrowed.withheld:
            withheld = listed(self._borrowed.withheld)
            copy.setup_problem += f". If it needs {withheld}, list that in {INCLUDE_FILE}"

    async def with_fresh_locks(
        self, commit: str, parent: str, message: str, protected: Collection[str] = ()
    ) -> str:
        """The commit, or one in its place whose lock files match its dependency files."""
        own = await self._repository.changes(parent, commit)
        if not await changed_dependency_files(self._repository, own):
            return commit
        async with self._slots.take(None) as copy:
            _, prepared = await self._install(copy, commit)
        files, prefix = await self._repository.files(commit), self._surroundings.project.prefix
        entries: dict[str, Entry] = {}
        for path, content in prepared.lock_files.items():
            # A project that keeps no lock file gets none, but Go builds nothing without its own.
            is_kept = path in files or path.endswith("go.sum")
            if is_kept and not is_covered(path.removeprefix(prefix), protected):
                blob = await self._repository.git.line(
                    "hash-object", "-w", "--stdin", stdin=content
                )
                entries[path] = Entry(files[path].mode if path in files else "100644", blob)
        if all(files.get(path) == entry for path, entry in entries.items()):
            return commit
        tree = await with_entries(self._repository, commit, entries.items())
        refreshed = await self._repository.commit(tree, parent, message)
        self._preparer.reuse_for(await self._installs(refreshed), prepared)
        return refreshed

    def _new_copy(self) -> Copy:
        project, home = self._surroundings.project, self._surroundings.home
        store = Caches.of(project, home, "check", ()).pnpm_store
        return Copy(self._repository, project, self._folder / os.urandom(4).hex(), store)

    async def _installs(self, commit: str) -> Installs:
        work = await self._repository.changes(self._base, commit)
        changed = await changed_dependency_files(self._repository, work)
        return Installs(self._surroundings.project, self._borrowed, work, changed)

    async def _install(self, copy: Copy, commit: str) -> tuple[Installs, Preparation]:
        installs = await self._installs(commit)
        await copy.check_out(commit, installs.work, self._folders)
        return installs, await self._preparer.installed(copy, commit, installs)

    async def _build(
        self, copy: Copy, commit: str, installs: Installs, installed: Preparation, role: CacheUser
    ) -> Preparation:
        """A build that failed before the work stops no check: the work may be to mend it."""
        built = await self._preparer.built(copy, commit, installs, installed, role)
        if commit == self._base and role == "check":
            self._base_builds = not built.problem
            if built.problem:
                await self._note_step(built.problem)
        if built.problem and self._base_builds is None and role == "check":
            async with self.borrow(self._base):
                pass
        return built if self._base_builds else replace(built, problem="")

    async def _prove_imports(self, copy: Copy) -> str:
        if self._imports_are_proven:
            return ""
        problem = await modules_from_elsewhere(copy, self._borrowed.pythons)
        self._imports_are_proven = not problem
        return problem

    async def _note_step(self, command: str) -> None:
        if command not in self.environment.ran:
            self.environment = self.environment.but(ran=(*self.environment.ran, command))
            if self.on_change:
                await self.on_change(self.environment)


@dataclass(frozen=True)
class _View:
    copies: Copies
    role: CacheUser
    also_lent: Collection[str] = ()

    def borrow(
        self, commit: str, preferred: Path | None = None
    ) -> AbstractAsyncContextManager[Checkout]:
        return self.copies.borrow_as(self.role, commit, preferred, self.also_lent)


@asynccontextmanager
async def open_copies(
    surroundings: Surroundings,
    repository: Repository,
    base: str,
    folder: Path,
    *,
    setup: str | None,
    build: str = "",
    installed: Installed | None = None,
) -> AsyncGenerator[Copies]:
    """`base` is the snapshot of the user's folder. `folder`, in the home, belongs to the copies."""
    await discard(folder, surroundings.home)  # A killed owner leaves its copies behind.
    try:
        borrowed, preparer = await _plan_copies(
            surroundings, repository, base, folder, setup, build, installed
        )
        yield Copies(surroundings, repository, base, borrowed, preparer, folder)
    finally:
        await discard(folder, surroundings.home)


async def preview(
    surroundings: Surroundings, artifacts: Iterable[str], *, setup: str | None, build: str
) -> Environment:
    """What a run would borrow, and run before its first check. Nothing of the project's is run."""
    project = surroundings.project
    with tempfile.TemporaryDirectory(prefix="preview-", dir=surroundings.home.path) as scratch:
        repository, place = Repository(Path(scratch, "work.git")), Path(scratch, "none")
        base = await take_snapshot(project, repository, surroundings.home, artifacts)
        borrowed, preparer = await _plan_copies(
            surroundings, repository, base, Path(scratch), setup, build
        )
    installs = Installs(project, borrowed, (), ())
    steps = preparer.plan_installs(project.root, place / "python", installs)
    steps += preparer.plan_builds(project.root, installs, Ignored()).steps
    return Environment(
        sandbox=surroundings.sandbox_name,
        borrowed=borrowed.describe(),
        ran=tuple(shown(step, place) for step in steps),
        withheld=tuple(borrowed.withheld),
    )


async def _plan_copies(
    surroundings: Surroundings,
    repository: Repository,
    base: str,
    folder: Path,
    setup: str | None,
    build: str,
    shared: Installed | None = None,
) -> tuple[Borrowed, Preparer]:
    project = surroundings.project
    git = await git_state(project, repository, base)
    borrowed = await find_borrowed(surroundings, repository, base, git, is_setup_command(setup))
    pythons, confinement = borrowed.pythons, surroundings.confinement
    installed = [path for each in pythons for path in each.own.installed_copies()]
    bounds = replace(confinement.bounds, hidden=(*confinement.bounds.hidden, *installed))
    bounds = close_temp_around(
        bounds, (site for each in pythons for site in each.environment.sites)
    )
    readable = [*borrowed.readable(project), *repository.object_folders(), *git.object_folders]
    confined = replace(confinement, bounds=bounds).widened(readable=readable)
    surroundings = replace(surroundings, confinement=confined)
    return borrowed, Preparer(surroundings, borrowed, git, folder / "store", setup, build, shared)
