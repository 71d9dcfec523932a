"""The store of one machine: a SQLite file in the home."""

import json
import sqlite3
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import aiosqlite

from ..files import locked_in_turn
from ..home import Home
from .checkpoints import Checkpoint
from .events import Conflict, EventStore, StoreFailure, Stream
from .leases import FileLeases, Lease
from .migrations import is_outdated, migrate, schema_version
from .sealing import Sealer
from .sql import PAGE_EVENTS, Condition, Row, SqlStore

BUSY_TIMEOUT_SECONDS = 30
# SQLite's message may quote damaged bytes, which the module then fails to decode.
_DATABASE_ERRORS = (sqlite3.Error, UnicodeDecodeError)
_COLUMNS = ", ".join(Row._fields)
# One statement is one transaction, so tasks that share the connection cannot interleave, and a
# task that is cancelled cannot leave a transaction open.
_INSERT = f"""
    INSERT INTO events ({_COLUMNS})
    SELECT {", ".join(f"json_extract(value, '$[{n}]')" for n in range(len(Row._fields)))}
    FROM json_each(?)
"""


class SqliteStore(SqlStore):
    def __init__(self, connection: aiosqlite.Connection, path: Path) -> None:
        super().__init__(Sealer(path))
        self._connection = connection
        self._path = path
        self.machine = None
        self.leases = self.local_leases = FileLeases(Home(path.parent))

    async def machines(self) -> list[str]:
        return []

    def seen_from(self, machine: str) -> EventStore:
        return self

    async def verify(self) -> str:
        """Reads the whole file."""
        [(verdict,)] = await self._fetch("PRAGMA quick_check(1)", ())
        if verdict != "ok":
            raise self._failure(f"it is malformed ({' '.join(verdict.split())})")
        return f"{self._path} is sound"

    async def pages(self) -> AsyncGenerator[list[Row]]:
        """Every event as it is stored, oldest first."""
        sql = f"SELECT position, {_COLUMNS} FROM events WHERE position > ? ORDER BY 1 LIMIT ?"
        after = 0
        while page := list(await self._fetch(sql, (after, PAGE_EVENTS))):
            after = page[-1][0]
            yield [Row(*row[1:]) for row in page]

    async def streams_with_gaps(self) -> set[Stream]:
        """Only an edit from outside leaves one."""
        sql = "SELECT aggregate_type, aggregate_id FROM events GROUP BY 1, 2"
        rows = await self._fetch(f"{sql} HAVING count(*) != max(sequence)", ())
        return {Stream(*row) for row in rows}

    async def _fetch(self, sql: str, values: Sequence[object]) -> Iterable[Any]:
        try:
            return await self._connection.execute_fetchall(sql, values)
        except sqlite3.IntegrityError as error:
            raise Conflict from error
        except _DATABASE_ERRORS as error:
            raise self._failure(error) from error

    async def _insert(self, rows: Sequence[Row], lease: Lease | None) -> None:
        """A file lock cannot be lost, so `lease` needs no look."""
        await self._fetch(_INSERT, (json.dumps(rows),))

    async def _put_checkpoint(self, stream: Stream, checkpoint: Checkpoint) -> None:
        sql = "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)"
        await self._fetch(sql, (*stream, *checkpoint))

    def _visible(self, kind: str | None) -> Condition:
        return Condition("1", ())

    def _failure(self, cause: object) -> StoreFailure:
        return _failure(self._path, cause)


@asynccontextmanager
async def open_store(path: Path, *, as_it_is_now: bool = False) -> AsyncGenerator[SqliteStore]:
    """With `as_it_is_now`, nothing is written, not even an upgrade, and no later event is seen."""
    async with AsyncExitStack() as stack:
        try:
            connection = await stack.enter_async_context(
                aiosqlite.connect(path, isolation_level=None, timeout=BUSY_TIMEOUT_SECONDS)
            )
            await (_freeze if as_it_is_now else _prepare)(connection, path)
        except _DATABASE_ERRORS as error:
            raise _failure(path, error) from error
        yield SqliteStore(connection, path)


async def _prepare(connection: aiosqlite.Connection, path: Path) -> None:
    await connection.execute_fetchall("PRAGMA synchronous = FULL")
    if await is_outdated(connection, path):
        # SQLite does not wait for another process while it switches to WAL, so we take turns.
        async with locked_in_turn(path.with_name(path.name + ".lock")):
            await migrate(connection, await schema_version(connection, path))


async def _freeze(connection: aiosqlite.Connection, path: Path) -> None:
    await connection.executescript("PRAGMA query_only = ON; BEGIN")
    await schema_version(connection, path)


def _failure(path: Path, cause: object) -> StoreFailure:
    return StoreFailure(
        f"Cannot use the event store {path}: {cause}.",
        "Check the disk's free space and the file's permissions. If the file is damaged, "
        "restore it or move it away.",
    )
