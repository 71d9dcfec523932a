"""One copy of the project. Whatever was done in it, it can be put back to any commit."""

import asyncio
import os
import shutil
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ...files import remove_tree, write_atomically
from ..caches import CacheUser
from ..checkouts import Checkout
from ..git import GitError, as_records
from ..project import Project
from ..redirect import Redirect
from ..repository import ABSENT, SYMLINK, Change, Repository, set_entries
from .git_folder import GitState, lend_git_folder
from .loans import LARGEST_TEXT_BYTES, Cloning, Loan, Manifest, is_unchanged, manifest_of
from .neighbours import link_commands, link_neighbours
from .setup_steps import folder_of, folders_above, folders_holding, lies_in

Kit = Mapping[str, Loan]
"""All that a copy holds beside the commit's files, by path from the root."""

OUTSIDE_PYTHON = "/python"
"""In a kit, the Python environment that lies outside the project."""


def root_in(place: Path, project: Project) -> Path:
    """Under the same names as at home, for `../x`, and since tools name a project by its folder."""
    return place / "tree" / project.root.relative_to("/")


def path_in(place: Path, project: Project, path: str) -> Path:
    return place / "python" if path == OUTSIDE_PYTHON else root_in(place, project) / path


class Copy(Checkout):
    def __init__(
        self, repository: Repository, project: Project, place: Path, pnpm_store: Path
    ) -> None:
        super().__init__(repository, project, root_in(place, project), place / "index")
        self.place = place
        self.project = project
        self.agent_home = place / "home"
        self.search_path: list[str] = []
        self.kit: Kit | None = None
        """What it holds, unless a command has run in it since."""
        self.seconds_to_make: float | None = None
        """Its files and its loans. None until it has both."""
        self._seconds_to_check_out = 0.0
        self._pnpm_store = pnpm_store
        self._placed: dict[str, tuple[Loan, Manifest]] = {}
        self._commit = self._on_disk = ""
        self._work: Sequence[Change] = ()
        self._folders: Collection[str] = ()
        self._links: dict[str, str] = {}
        self._targets: list[tuple[str, CacheUser]] = []

    async def check_out(
        self, commit: str, work: Sequence[Change], folders: Collection[str]
    ) -> None:
        """Leave the commit's files, and nothing but loans beside them.

        `work` is how it differs from the snapshot, which has these `folders`.
        """
        # Where the last work took the place of a lent file, the loan must be laid anew.
        for path in [path for path in self._placed if self._tracked_in(path)]:
            self._placed[path] = self._placed[path][0], {}
        self._commit, self._work, self._folders = commit, work, folders
        await self.check_out_again()

    async def check_out_again(self) -> None:
        self.kit, self.setup_problem, begun = None, "", time.monotonic()
        try:
            await self._check_out(self._commit, self._folders)
        except (GitError, OSError):
            remove_tree(self.place)
            self._placed, self._targets = {}, []
            await self._check_out(self._commit, ())
        self._seconds_to_check_out = time.monotonic() - begun

    async def furnish(self, kit: Kit, links: Iterable[str], git: GitState) -> None:
        """`links` are the snapshot's symbolic links."""
        begun = time.monotonic()
        await asyncio.to_thread(self._place_loans, kit)
        seconds = self._seconds_to_check_out + time.monotonic() - begun
        self.seconds_to_make = self.seconds_to_make or seconds
        self._redirect_links([*links, *(c.path for c in self._work if c.new.mode == SYMLINK)])
        index = self.place / "index"
        await lend_git_folder(
            self.root, index, self.repository, self.project, git, self._work, self._links
        )
        self.kit, self.kept = kit, frozenset(kit) - {OUTSIDE_PYTHON}

    async def date_as_at_home(self, paths: Collection[str]) -> None:
        """Unless the work changed them. Were they new, make would install everything again."""
        dated: list[str] = []
        for path in paths and {*paths} - {change.path for change in self._work}:
            file, own = self.root / path, self.project.root / path
            if own.is_file() and file.is_file() and file.resolve() == file:
                os.utime(file, ns=(own.stat().st_atime_ns, own.stat().st_mtime_ns))
                dated.append(path)
        if dated:
            await self.git("update-index", "-z", "--stdin", stdin=as_records(dated))

    async def what_was_made(self) -> list[str]:
        """Since it was furnished: new ignored paths, and loans that were changed."""
        changed = await asyncio.to_thread(self._changed_loans)
        return [*changed, *await self._strays()]

    def keep_in(self, store: Path, made: Iterable[str]) -> dict[str, Loan]:
        """The kit as it now is. What was made is cloned to `store`, for other copies."""
        store.mkdir(parents=True)
        for number, path in enumerate(made):
            self._placed.pop(path, None)
            source = self.path_of(path)
            if os.path.lexists(source) and _is_real(source.parent):
                # Under its own name, by which loans tell an installed package from other files.
                loan = Loan(store / str(number) / source.name, spelled=self.place)
                loan.source.parent.mkdir()
                unmoved = Redirect(self.place, self.place)
                tracked = self._tracked_in(path)
                Cloning(Loan(source), loan.source, unmoved, tracked, self._pnpm_store).bring_about(
                    {}
                )
                self._placed[path] = loan, manifest_of(source, tracked)
        return {path: loan for path, (loan, _) in self._placed.items()}

    def restore_cargo_targets(self, folders: Iterable[str], role: CacheUser) -> None:
        """Cargo's `target/` outlasts a reset, since a cold build takes minutes.

        Each role has its own. Cargo rebuilds by the sources' times, which a reset keeps true.
        """
        for path in (f"{folder}target" for folder in folders):
            target, kept = self.root / path, self.place / role / path
            is_free = _is_real(target.parent) and not os.path.lexists(target)
            if is_free and (path, role) not in self._targets:
                self._targets.append((path, role))
                self.kept |= {path}
                if kept.is_dir():
                    kept.rename(target)

    def path_of(self, path: str) -> Path:
        return path_in(self.place, self.project, path)

    def make_folders(self, folders: Iterable[str]) -> None:
        """Git keeps no empty folder, but a test may count on its `logs/`."""
        for path in folders:
            if self._make_room(path) and not os.path.lexists(self.root / path):
                (self.root / path).mkdir()

    def before_staging(self, paths: Sequence[str]) -> list[str]:
        """What spells out this copy's path would pass a check, and lead nowhere after it."""
        staged = [path for path in paths if not self._is_redirected_link(path)]
        mirror = self.place / "tree"
        for file in (self.root / path for path in staged if _is_real((self.root / path).parent)):
            if file.is_symlink():
                if (target := file.readlink()).is_relative_to(mirror):
                    file.unlink()
                    file.symlink_to(os.path.relpath(target, file.parent))
            elif file.is_file():
                _remove_from_text(file, os.fsencode(mirror))
        return staged

    def _is_redirected_link(self, path: str) -> bool:
        link = self.root / path
        return link.is_symlink() and self._links.get(path) == str(link.readlink())

    def _is_work(self, path: str) -> bool:
        """A file that is new in one of the user's folders is, unless git ignores it."""
        for top in (above[:-1] for above in folders_above(folder_of(path))):
            if top in self._placed and not self._placed[top][0].spelled:
                return path.removeprefix(top) not in self._placed[top][1]
        return super()._is_work(path)

    async def _check_out(self, commit: str, folders: Iterable[str]) -> None:
        index, as_checked_out = self.place / "index", self.place / "checked-out"
        if as_checked_out.exists():
            self._put_cargo_targets_away()
            # From before any capture, so that git writes each changed file anew, with a new time.
            shutil.copy2(as_checked_out, index)
            await self._move_to(commit, folders)
            # Git reads each file again that is as new as the index. All have just been compared.
            index.touch()
        else:
            self.root.mkdir(parents=True)
            link_neighbours(self.project.root, self.root)
            search_path = os.environ.get("PATH", os.defpath)
            self.search_path = link_commands(search_path, self.redirect, self.place / "commands")
            await self.git("read-tree", "--reset", "-u", commit)
        shutil.copy2(index, as_checked_out)
        self._on_disk = commit
        self.folder.mkdir(parents=True, exist_ok=True)

    async def _move_to(self, commit: str, folders: Iterable[str]) -> None:
        """`read-tree --reset -u` would do, but it looks at every file from a single thread."""
        moved = await self.repository.changes(self._on_disk, commit)
        added = folders_holding(change.path for change in (*self._work, *moved))
        await asyncio.to_thread(self._remove_repositories, {*folders, *added})
        edited, strays = await asyncio.gather(
            self.git.records("diff-files", "-z", "--name-only"), self._strays()
        )
        gone = [change.path for change in moved if change.new.mode == ABSENT]
        for path in (*strays, *gone):
            if _is_real((self.root / path).parent):
                await asyncio.to_thread(remove_tree, self.root / path)
        self._remove_emptied(gone)
        if moved:
            in_order = sorted(moved, key=lambda change: change.new.mode != ABSENT)
            await set_entries(self.git, ((change.path, change.new) for change in in_order))
        if stale := {*edited, *(change.path for change in moved)}.difference(gone):
            await self.git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=as_records(stale))

    def _remove_emptied(self, gone: Iterable[str]) -> None:
        folders = folders_holding(gone) - {""}
        for folder in (self.root / each for each in sorted(folders, reverse=True)):
            with suppress(OSError):
                if _is_real(folder):
                    folder.rmdir()

    def _remove_repositories(self, folders: Iterable[str]) -> None:
        """Git lists nothing called `.git`, so one in a subfolder could carry files to a check."""
        for folder in folders:
            if os.path.lexists(f"{self.root}/{folder}.git") and _is_real(self.root / folder):
                remove_tree(self.root / folder / ".git")

    def _put_cargo_targets_away(self) -> None:
        while self._targets:
            path, role = self._targets.pop()
            target, kept = self.root / path, self.place / role / path
            if _is_real(target) and (target / "CACHEDIR.TAG").exists():
                # A check could start one of these without a build. Cargo links them again.
                for file in (*target.glob("debug/*"), *target.glob("release/*")):
                    if _is_real(file.parent) and not file.is_dir():
                        file.unlink()
                kept.parent.mkdir(parents=True, exist_ok=True)
                target.rename(kept)

    async def _strays(self) -> list[str]:
        """Untracked paths that are no loans."""
        untracked = await self.git.records("ls-files", "-z", "--others", "--directory")
        holders = folders_holding(self._placed) | set(folders_above(self.prefix))

        def strays(path: str) -> Iterator[str]:
            if f"{path}/" in holders and _is_real(self.root / path):
                for entry in (self.root / path).iterdir():
                    yield from strays(f"{path}/{entry.name}")
            elif not lies_in(path, self._placed):
                yield path

        return [each for path in untracked for each in strays(path.rstrip("/"))]

    def _place_loans(self, kit: Kit) -> None:
        for path in [path for path, (loan, _) in self._placed.items() if kit.get(path) != loan]:
            loan, _ = self._placed.pop(path)
            if _is_real(self.path_of(path).parent):
                self._cloning(path, loan).remove()
        for path, loan in kit.items():
            if self._make_room(path):
                known = self._placed[path][1] if path in self._placed else {}
                self._placed[path] = loan, self._cloning(path, loan).bring_about(known)

    def _cloning(self, path: str, loan: Loan) -> Cloning:
        redirect = Redirect(loan.spelled, self.place) if loan.spelled else self.redirect
        return Cloning(loan, self.path_of(path), redirect, self._tracked_in(path), self._pnpm_store)

    def _make_room(self, path: str) -> bool:
        """Not where the work has put a file or a link in place of a folder above it."""
        parent = self.path_of(path).parent
        there = next(each for each in (parent, *parent.parents) if os.path.lexists(each))
        if not _is_real(there):
            return False
        parent.mkdir(parents=True, exist_ok=True)
        return True

    def _changed_loans(self) -> list[str]:
        return [
            path
            for path, (_, known) in self._placed.items()
            if not is_unchanged(self.path_of(path), known, self._tracked_in(path))
        ]

    def _tracked_in(self, top: str) -> Collection[str]:
        """The snapshot has nothing in a loan, but the work may have added something."""
        added = (c.path for c in self._work if c.new.mode != ABSENT and c.path.startswith(top))
        return {below for path in added if (below := path.removeprefix(top))[:1] in ("", "/")}

    def _redirect_links(self, paths: Iterable[str]) -> None:
        for path in paths:
            link = self.root / path
            if link.is_symlink() and _is_real(link.parent):
                old = str(link.readlink())
                is_done = Path(old).is_relative_to(self.root)
                if not is_done and (new := self.redirect.path(old)) != old:
                    link.unlink()
                    link.symlink_to(new)
                    self._links[path] = new
        self._links = {p: t for p, t in self._links.items() if (self.root / p).is_symlink()}


def _remove_from_text(file: Path, unwanted: bytes) -> None:
    content = file.read_bytes() if file.stat().st_size <= LARGEST_TEXT_BYTES else b""
    if unwanted in content and b"\0" not in content:
        write_atomically(file, content.replace(unwanted, b""), file.stat().st_mode & 0o777)


def _is_real(folder: Path) -> bool:
    """A folder that no link leads to, so that what we do in it stays in the copy."""
    return folder.is_dir() and os.path.realpath(folder) == str(folder)
