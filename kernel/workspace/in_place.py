"""The user's own folder as the one place of work, for a project that cannot be copied."""

import asyncio
import filecmp
import os
from collections.abc import AsyncGenerator, Collection, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ..errors import Refused
from .applying import Edit
from .caches import CacheUser
from .changes import ABSENT, Entry
from .checkouts import Captured, Checkout
from .edit_plan import attributes_around, plan_edit
from .git import Git
from .merging import merge, with_entries
from .repository import Repository
from .staging import LEFT_OUT
from .surroundings import Surroundings
from .transaction.running import Transactions

_TRIES = 5


class InPlace(Checkout):
    """Agents and checks need the folder to hold one commit after another, and nothing else.

    What changes while an agent works cannot be told from its work. Whatever is taken out again is
    therefore kept as plain files. What changes at any other time is put back when the run stops.
    """

    def __init__(
        self, repository: Repository, surroundings: Surroundings, artifacts: Collection[str]
    ) -> None:
        project = surroundings.project
        super().__init__(repository, project, project.root, repository.path / "in-place.index")
        # What changed in the rest of the repository would be neither seen nor taken back.
        self.writable = self.folder
        self.for_checks = _ForChecks(self)
        self._surroundings = surroundings
        self._artifacts = artifacts
        self._is_in_git = project.git_dir is not None
        self._in_use = asyncio.Lock()
        self._saved: set[tuple[str, Entry]] = set()
        """The versions of files that are in the commit taken over, or are set aside."""
        self._without_agent: str | None = None
        """The tree that the folder last held. None once an agent may have changed it."""
        self._users_edits: list[Edit] = []

    async def take_over(
        self, head: str, state: Path, protected: Collection[str], transactions: Transactions
    ) -> str:
        """`head`, with whatever has changed in the folder since the run last had it."""
        self._transactions = transactions
        (self.repository.path / "in-place.index.lock").unlink(missing_ok=True)
        await self.git("read-tree", head)
        # What is ignored now stays out of reach, even if an agent rewrites .gitignore.
        listing = ("ls-files", "-z", "--others", "--ignored", "--directory", *LEFT_OUT)
        ignored = await self.git.records(*listing)
        if self._is_in_git:
            # Only the user's own git knows what they ignore in every repository.
            ignored += await Git(self.root).records(*listing)
        kept = [path.rstrip("/") for path in ignored]
        if state.is_relative_to(self.root):
            kept.append(str(state.relative_to(self.root)))
        # Git also lists a folder that merely holds nothing but ignored files.
        holders = {str(parent) for path in kept for parent in Path(path).parents}
        self.kept = frozenset(kept) - holders
        message = "Changes made while the run was stopped"
        head = (await self.capture(head, message, self._artifacts, protected)).commit
        files = await self.repository.files(head)
        self._saved = set(files.items())
        self._remembered = attributes_around(self.root, files)
        # What the capture put back is an agent's or a check's, and no edit of the user's.
        self._without_agent = None
        return head

    @asynccontextmanager
    async def borrow(
        self, commit: str, preferred: Path | None = None, *, for_agent: bool = True
    ) -> AsyncGenerator[Checkout]:
        async with self._in_use:
            await self._bring_to(commit)
            self._without_agent = None if for_agent else commit
            await self._configure("agent" if for_agent else "check")
            yield self

    async def capture(
        self,
        base: str,
        message: str,
        artifacts: Iterable[str],
        protected: Collection[str],
        since: int | None = None,
    ) -> Captured:
        """Ignored files are where they belong already, so `since` is not needed."""
        self._without_agent = await self.tree_on_disk(self._artifacts)
        return await super().capture(base, message, artifacts, protected)

    async def hand_back(self, commit: str) -> list[str]:
        """Leave `commit` there, with the user's edits put back. Returns the paths set aside."""
        await self._bring_to(commit)
        tree = commit
        for edit in reversed(self._users_edits):
            tree = await self._as_far_as_it_merges(edit, tree)
        if self._users_edits:
            await self._change(Edit(commit, tree))
        folder = set_aside_folder(self.repository)
        for path, file in _files_set_aside(folder):
            if _is_alike(file, self.folder / path):
                file.unlink()
                with suppress(OSError):
                    os.removedirs(file.parent)
        return sorted({path for path, _ in _files_set_aside(folder)})

    async def _configure(self, role: CacheUser) -> None:
        await self._surroundings.configure(
            self, role, [each.name for each in self.folder.iterdir()]
        )
        # A linked worktree keeps its repository elsewhere.
        git_dir = self._surroundings.project.git_dir
        self.confinement = self.confinement.widened(readable=filter(None, [self.root, git_dir]))

    async def _bring_to(self, commit: str) -> None:
        for _ in range(_TRIES):
            on_disk = await self.tree_on_disk(self._artifacts)
            await self._set_aside(on_disk, commit)
            if await self._change(Edit(on_disk, commit)):
                break
        else:
            raise Refused(f"Files in {self.folder} keep changing under the run.")
        if self._without_agent and await self.repository.changes(self._without_agent, on_disk):
            self._users_edits.append(Edit(self._without_agent, on_disk))
        self._without_agent = commit
        await self.git("read-tree", "--reset", commit)

    async def _change(self, edit: Edit) -> bool:
        plan = await plan_edit(self.repository, self.root, edit, self._remembered)
        if not plan.steps:
            return True
        outcome = await self._transactions.carry_out(self.root, plan, note=None)
        if outcome.status == "failed":
            raise Refused(f"{self.folder} cannot be changed back: {outcome.problem}.")
        return outcome.status == "done"

    async def _set_aside(self, on_disk: str, commit: str) -> None:
        changes = await self.repository.changes(on_disk, commit)
        going = {(path, old) for path, old, _ in changes if old.mode != ABSENT} - self._saved
        self._saved |= going
        files = {path.removeprefix(self.prefix): entry for path, entry in going}
        if not files:
            return
        folder = set_aside_folder(self.repository)
        folder /= str(1 + max((int(each.name) for each in folder.glob("[0-9]*")), default=0))
        folder.mkdir(parents=True)
        with self.repository.scratch_file() as index:
            git = self.repository.on_folder(folder, index)
            await git("read-tree", "--reset", "-u", await self.repository.tree_of(files))

    async def _as_far_as_it_merges(self, edit: Edit, onto: str) -> str:
        """Deletions are left out: they may be a check's, and to skip one loses nothing."""
        changes = await self.repository.changes(*edit)
        wanted = {path: new for path, _, new in changes if new.mode != ABSENT}
        while True:
            theirs = await with_entries(self.repository, edit.before, wanted.items())
            merged = await merge(self.repository, base=edit.before, ours=onto, theirs=theirs)
            if merged.tree or wanted.keys().isdisjoint(merged.conflicts):
                return merged.tree or onto
            wanted = {path: wanted[path] for path in wanted.keys() - merged.conflicts}


class _ForChecks(NamedTuple):
    folder: InPlace

    @asynccontextmanager
    async def borrow(self, commit: str, preferred: Path | None = None) -> AsyncGenerator[Checkout]:
        async with self.folder.borrow(commit, for_agent=False) as checkout:
            yield checkout


def set_aside_folder(repository: Repository) -> Path:
    """It has a numbered folder for each time that something was taken out."""
    return repository.path.with_name("set-aside")


def has_set_aside(repository: Repository) -> bool:
    # Release 0.1.0 kept them under this ref.
    is_in_ref = (repository.path / "refs" / "heads" / "set-aside").exists()
    return is_in_ref or bool(_files_set_aside(set_aside_folder(repository)))


def _files_set_aside(folder: Path) -> Sequence[tuple[str, Path]]:
    files = (each for each in folder.rglob("*") if each.is_symlink() or each.is_file())
    return [("/".join(file.relative_to(folder).parts[1:]), file) for file in files]


def _is_alike(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return other.is_file() and filecmp.cmp(one, other, shallow=False)
