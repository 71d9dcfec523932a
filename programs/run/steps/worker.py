"""What steps are done with, on whichever machine does them."""

import asyncio
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from ....kernel.evaluation.checker import Checker
from ....kernel.evaluation.examiner import Examiner
from ....kernel.evaluation.trees import Trees
from ....kernel.seed.patterns import is_covered
from ....kernel.workspace.checkouts import Checkout, Checkouts
from ....kernel.workspace.copies import Copies
from ...survey import Survey
from ..agent import Agent
from .contract import Protection


class Onlooker(Protocol):
    """Whoever watches the steps. Nothing that it is told is recorded, or decides anything."""

    def activity(self, ids: Sequence[str], text: str) -> None: ...

    def warn(self, text: str) -> None: ...


@dataclass(frozen=True)
class Worker:
    trees: Trees
    base: str
    """The commit from before any work."""
    checker: Checker
    agent: Agent
    agent_folders: Checkouts
    copies: Copies | None
    """None in place."""
    onlooker: Onlooker

    @property
    def examiner(self) -> Examiner:
        return Examiner(self.checker, self.trees, self.base)

    @asynccontextmanager
    async def hiding(self, checkout: Checkout, path: str | None) -> AsyncGenerator[None]:
        """Takes a file out of a copy for a while. In place, the user's file stays."""
        file = checkout.folder / (path or "")
        if not (path and self.copies and file.is_file() and file.resolve() == file):
            yield
            return
        content, mode = file.read_bytes(), file.stat().st_mode
        file.unlink()
        if (index := checkout.root / ".git" / "index").is_file():
            # Or `git diff` would show it as deleted, line by line.
            git = checkout.repository.on_folder(checkout.root, index)
            await git.attempt("update-index", "--skip-worktree", "--", checkout.prefix + path)
        try:
            yield
        finally:
            # The agent may have put a link in its way.
            if file.parent.is_dir() and file.resolve() == file and not file.exists():
                file.write_bytes(content)
                file.chmod(mode)

    async def protected_paths(self, protection: Protection) -> list[str]:
        files = await self.trees.files(self.base) if protection.if_present else {}
        present = [p for p in protection.if_present if any(is_covered(f, [p]) for f in files)]
        return list(dict.fromkeys([*protection.always, *present, *protection.unmentioned]))

    async def with_fresh_locks(
        self, commit: str, parent: str, message: str, protected: Collection[str]
    ) -> str:
        """In place nothing is installed, so the agent must keep the lock files itself."""
        if self.copies is None:
            return commit
        return await self.copies.with_fresh_locks(commit, parent, message, protected)

    @asynccontextmanager
    async def surveying(
        self, commit: str, words: Sequence[str], hidden: str | None
    ) -> AsyncGenerator[Survey]:
        """The folder stays borrowed, because the model may ask for more of it."""
        files = [path for path in await self.trees.files(commit) if path != hidden]
        async with self.checker.checkouts.borrow(commit) as checkout:
            yield await asyncio.to_thread(Survey, checkout.folder, files, "\n".join(words))
