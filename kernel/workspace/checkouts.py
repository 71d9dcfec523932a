"""A folder in which an agent works or a check runs, and how its files become a commit."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from ..extensions import Extensions
from ..process.confinement import Confinement
from ..seed.patterns import is_covered
from .git import MINDING_CASE
from .ignored_work import sort_ignored, written_since
from .paths import lies_in
from .project import Project
from .redirect import Redirect
from .repository import Repository, set_entries
from .staging import UNTRACKED, files_under, misspelt, open_nested, outside_environments, stage


class Captured(NamedTuple):
    commit: str
    put_back: tuple[str, ...]
    """Protected paths whose changes were dropped."""
    left_out: tuple[str, ...] = ()
    """Ignored files that were written, and that were taken for no part of the work."""


class Checkout:
    def __init__(self, repository: Repository, project: Project, root: Path, index: Path) -> None:
        self.repository = repository
        self.prefix = project.prefix
        self.root = root
        self.folder = root / project.prefix
        self.git = repository.on_folder(root, index).configured(MINDING_CASE)
        self._original = project.root
        self.kept: frozenset[str] = frozenset()
        """Untracked paths that are no part of the work, such as installed dependencies."""
        self.variables: dict[str, str] = {}
        """For whatever runs here."""
        self.writable = root
        self.confinement = Confinement()
        self.extensions: Extensions | None = None
        self.redirect = Redirect(project.root, root)
        self.agent_home = repository.path.with_name("copies") / "home"
        self.setup_problem = ""

    async def capture(
        self,
        base: str,
        message: str,
        artifacts: Iterable[str],
        protected: Collection[str],
        since: int | None = None,
    ) -> Captured:
        """Commit the files as they now are, with the protected paths as they were in `base`.

        `since` is when the agent began, in nanoseconds. Ignored files written later may be work.
        """
        tree, left_out = await self.tree_on_disk(artifacts), list[str]()
        if since is not None and (ignored := await self._ignored_since(since)):
            work, left_out = await sort_ignored(
                self.repository, self.root, self._original, ignored, base, tree
            )
            tree = await stage(self.git, self.before_staging(work))
        forbidden = [
            change
            for change in (await self.repository.changes(base, tree) if protected else [])
            if is_covered(change.path.removeprefix(self.prefix), protected)
        ]
        if forbidden:
            await set_entries(self.git, ((change.path, change.old) for change in forbidden))
            tree = await self.git.line("write-tree")
        put_back = tuple(change.path.removeprefix(self.prefix) for change in forbidden)
        commit = await self.repository.commit(tree, base, message)
        return Captured(
            commit, put_back, tuple(each.removeprefix(self.prefix) for each in left_out)
        )

    async def tree_on_disk(self, artifacts: Iterable[str]) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        within = ("--", self.prefix or ".")
        new, modified = await asyncio.gather(
            self.git.records("ls-files", "-z", *UNTRACKED, *within),
            self.git.records("diff-files", "-z", "--name-only", *within),
        )
        new = outside_environments(self.root, list(filter(self._is_work, new)))
        paths = await open_nested(self.repository, self.root, new)
        paths += modified
        paths += files_under(self.root, (self.prefix + path for path in artifacts))
        paths = self.before_staging(paths)
        known = await self.git.records("ls-files", "-z", *within) if new else []
        spellings = {path.casefold() for path in paths}
        rivals = [path for path in known if path.casefold() in spellings]
        return await stage(self.git, paths, gone=misspelt(self.root, [*rivals, *paths]))

    def before_staging(self, paths: Sequence[str]) -> list[str]:
        """A last look at what was added or changed. Returns those that are work."""
        return list(paths)

    async def _ignored_since(self, since: int) -> list[str]:
        """With the work staged, all that the index lacks is ignored or was lent."""
        within = ("--", self.prefix or ".")
        others = await self.git.records("ls-files", "-z", "--others", "--directory", *within)
        written = written_since(self.root, others, since)
        return [path for path in written if path.startswith(self.prefix)]

    def _is_work(self, path: str) -> bool:
        return not lies_in(path.rstrip("/"), self.kept)


class Checkouts(Protocol):
    def borrow(
        self, commit: str, preferred: Path | None = None
    ) -> AbstractAsyncContextManager[Checkout]:
        """A folder that holds the commit's files, for one user at a time."""
        ...
