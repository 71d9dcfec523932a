"""One copy of the project. Whatever was done in it, it can be reset to any commit."""

import asyncio
import os
import shutil
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from ...files import remove_tree
from ..caches import CacheUser
from ..changes import SYMLINK, Change
from ..checkouts import Checkout
from ..git import GitError, as_records
from ..paths import folders_holding
from ..project import Project
from ..repository import Repository
from .cargo_targets import CargoTargets
from .cloning import CloneSource
from .full_paths import RedirectedLinks, remove_copys_path
from .git_folder import GitState, make_git_folder
from .layout import OUTSIDE_PYTHON, make_parent, path_in, root_in
from .neighbours import link_commands, link_neighbours
from .placed_clones import Clones, PlacedClones
from .resetting import find_leftovers, reset_files


class Copy(Checkout):
    def __init__(
        self, repository: Repository, project: Project, place: Path, pnpm_store: Path
    ) -> None:
        super().__init__(repository, project, root_in(place, project), place / "index")
        self.place = place
        self.project = project
        self.agent_home = place / "home"
        self.search_path: list[str] = []
        self.clones: Clones | None = None
        """Those that it holds. None once a command may have changed them."""
        self.seconds_to_make: float | None = None
        """To check out its files and add its clones. None until it has both."""
        self._seconds_to_check_out = 0.0
        self._placed = PlacedClones(place, project, self.redirect, pnpm_store)
        self._links = RedirectedLinks(self.root, self.redirect)
        self._cargo_targets = CargoTargets(self.root, place)
        self._commit = self._on_disk = ""
        self._work: Sequence[Change] = ()
        self._folders: Collection[str] = ()

    async def check_out(
        self, commit: str, work: Sequence[Change], folders: Collection[str]
    ) -> None:
        """Leave the commit's files, and nothing but clones beside them.

        `work` is how the commit differs from the snapshot, which has these `folders`.
        """
        self._placed.expect(work)
        self._commit, self._work, self._folders = commit, work, folders
        await self.check_out_again()

    async def check_out_again(self) -> None:
        self.clones, self.setup_problem, begun = None, "", time.monotonic()
        try:
            await self._check_out()
        except (GitError, OSError):
            remove_tree(self.place)
            self._placed.forget()
            self._cargo_targets = CargoTargets(self.root, self.place)
            await self._check_out()
        self._seconds_to_check_out = time.monotonic() - begun

    async def add_clones(self, clones: Clones, links: Iterable[str], git: GitState) -> None:
        """And a `.git` of its own. `links` are the snapshot's symbolic links."""
        begun = time.monotonic()
        await asyncio.to_thread(self._placed.place, clones)
        seconds = self._seconds_to_check_out + time.monotonic() - begun
        self.seconds_to_make = self.seconds_to_make or seconds
        self._links.redirect([*links, *(c.path for c in self._work if c.new.mode == SYMLINK)])
        index = self.place / "index"
        await make_git_folder(
            self.root, index, self.repository, self.project, git, self._work, self._links.paths
        )
        self.clones, self.kept = clones, frozenset(clones) - {OUTSIDE_PYTHON}

    async def copy_times_from_project(self, paths: Collection[str]) -> None:
        """Unless the work changed them. Were they new, make would install everything again."""
        dated: list[str] = []
        for path in paths and {*paths} - {change.path for change in self._work}:
            file, own = self.root / path, self.project.root / path
            if own.is_file() and file.is_file() and file.resolve() == file:
                os.utime(file, ns=(own.stat().st_atime_ns, own.stat().st_mtime_ns))
                dated.append(path)
        if dated:
            await self.git("update-index", "-z", "--stdin", stdin=as_records(dated))

    async def changed_paths(self) -> list[str]:
        """Since its clones were added: those that were changed, and new untracked paths."""
        changed = await asyncio.to_thread(self._placed.changed)
        return [*changed, *await find_leftovers(self, self._placed.paths)]

    def save_clones(self, store: Path, made: Iterable[str]) -> dict[str, CloneSource]:
        return self._placed.save(store, made)

    def restore_cargo_targets(self, folders: Iterable[str], role: CacheUser) -> None:
        self.kept |= self._cargo_targets.restore(folders, role)

    def path_of(self, path: str) -> Path:
        return path_in(self.place, self.project, path)

    def make_folders(self, folders: Iterable[str]) -> None:
        """Git keeps no empty folder, but a test may count on its `logs/`."""
        for folder in (self.root / path for path in folders):
            if make_parent(folder) and not os.path.lexists(folder):
                folder.mkdir()

    def before_staging(self, paths: Sequence[str]) -> list[str]:
        staged = [path for path in paths if not self._links.is_as_redirected(path)]
        for path in staged:
            remove_copys_path(self.root / path, self.place / "tree")
        return staged

    def _is_work(self, path: str) -> bool:
        """A file that is new in one of the user's folders is, unless git ignores it."""
        is_new = self._placed.is_new_in_users_folder(path)
        return super()._is_work(path) if is_new is None else is_new

    async def _check_out(self) -> None:
        index, as_checked_out = self.place / "index", self.place / "checked-out"
        if as_checked_out.exists():
            self._cargo_targets.save()
            # From before any capture, so that git writes each changed file anew, with a new time.
            shutil.copy2(as_checked_out, index)
            changes = await self.repository.changes(self._on_disk, self._commit)
            added = folders_holding(change.path for change in (*self._work, *changes))
            await reset_files(self, changes, {*self._folders, *added}, self._placed.paths)
            # Git reads each file again that is as new as the index. All have just been compared.
            index.touch()
        else:
            self.root.mkdir(parents=True)
            link_neighbours(self.project.root, self.root)
            search_path = os.environ.get("PATH", os.defpath)
            self.search_path = link_commands(search_path, self.redirect, self.place / "commands")
            await self.git("read-tree", "--reset", "-u", self._commit)
        shutil.copy2(index, as_checked_out)
        self._on_disk = self._commit
        self.folder.mkdir(parents=True, exist_ok=True)
