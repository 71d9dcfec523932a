"""Starts the writer, and ends a transaction that a kill has left open."""

import asyncio
import hashlib
import os
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from ... import process
from ...errors import OuroborosError
from ...files import locked_in_turn, remove_tree
from ...home import Home
from ...text import one_line
from ...utf8 import own_module
from .plan import Plan, StoredTransaction, TransactionResult, open_transactions

_TIMEOUT_SECONDS = 24 * 3600

# Is given a transaction's note and outcome. After a kill it may be given them a second time.
Recorder = Callable[[Any, TransactionResult], Awaitable[None]]


class Transactions:
    """One at a time in each folder."""

    def __init__(self, home: Home, record: Recorder) -> None:
        self._folder = home.transactions
        self._record = record

    async def carry_out(self, root: Path, plan: Plan, note: object) -> TransactionResult:
        """Once begun it is not cancelled: Ctrl-C takes effect when the folder is whole."""
        task = asyncio.create_task(self._carry_out(root, plan, note))
        try:
            return await asyncio.shield(task)
        finally:
            while not task.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.wait([task])

    async def settle_all(self) -> None:
        for stored in open_transactions(self._folder):
            with suppress(FileNotFoundError):
                root = Path(stored.read_header()["root"])
                if root.is_dir():
                    await self.settle(root)

    async def settle(self, root: Path, formerly: Path | None = None) -> None:
        """Wait for a writer that is at work, and take back the steps of one that has died."""
        async with self._turn(formerly or root) as (stored, lock):
            await self._end(root, stored, lock, "recover")

    async def _carry_out(self, root: Path, plan: Plan, note: object) -> TransactionResult:
        async with self._turn(root) as (stored, lock):
            if await self._end(root, stored, lock, "recover"):
                return TransactionResult("saved_meanwhile", "the folder")
            stored.save(root, plan, note)
            outcome = await self._end(root, stored, lock, "write")
            assert outcome
            return outcome

    @asynccontextmanager
    async def _turn(self, root: Path) -> AsyncGenerator[tuple[StoredTransaction, int]]:
        key = folder_key(root)
        async with locked_in_turn(self._folder / f"{key}.lock") as lock:
            yield StoredTransaction(self._folder / key), lock

    async def _end(
        self, root: Path, stored: StoredTransaction, lock: int, task: str
    ) -> TransactionResult | None:
        outcome = None
        if stored.header.exists():
            note = stored.read_header()["note"]
            finished = await _run_writer(root, stored, lock, task)
            if not finished.succeeded:
                finished = await _run_writer(root, stored, lock, "recover")
            outcome = stored.outcome()
            if outcome is None:
                cause = one_line(finished.stderr.decode(errors="replace").strip().split("\n")[-1])
                raise OuroborosError(
                    f"A change to {root} was cut off, and cannot be taken back yet: {cause}",
                    f"Mend that, and repeat the command. What it removed is in {stored.path}.",
                )
            await self._record(note, outcome)
            stored.header.unlink()
        remove_tree(stored.path)
        return outcome


def folder_key(folder: Path) -> str:
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]


async def _run_writer(
    root: Path, stored: StoredTransaction, lock: int, task: str
) -> process.Finished:
    """With no keeper, and in a session of its own, it goes on if we are killed."""
    return await process.run(
        [*own_module(f"{__package__}.writer"), str(root), str(stored.path), task],
        cwd=stored.path,
        env=process.inherited_environment(),
        timeout=_TIMEOUT_SECONDS,
        pass_fds=[lock],
        childless=True,
    )
