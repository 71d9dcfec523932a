"""Appending and reading events."""

import json
import sqlite3
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import aiosqlite

from ..errors import OuroborosError
from ..files import locked_in_turn
from ..home import Home
from .checkpoints import Checkpoint, intact_checkpoints, seal_checkpoint
from .leases import FileLeases, Leases
from .migrations import is_outdated, migrate, schema_version
from .sealing import SEALED, seal, unseal

BUSY_TIMEOUT_SECONDS = 30
PAGE_EVENTS = 200
MAX_RACES = 1000
# SQLite's message may quote damaged bytes, which the module then fails to decode.
_DATABASE_ERRORS = (sqlite3.Error, UnicodeDecodeError)


class Stream(NamedTuple):
    """The events of one aggregate, numbered from 1."""

    aggregate_type: str
    aggregate_id: str


class NewEvent(NamedTuple):
    event_type: str
    payload: Mapping[str, Any]
    consensus_id: str | None = None


class StoredEvent(NamedTuple):
    position: int
    """Its place among the events of all streams."""
    aggregate_type: str
    aggregate_id: str
    sequence: int
    event_type: str
    timestamp: str
    consensus_id: str | None
    payload: dict[str, Any]


class Conflict(OuroborosError):
    """A stream is not at the sequence that the writer expected: reload it and decide again."""


class StoreFailure(OuroborosError):
    """The database cannot be read or written."""


class UnitOfWork:
    """Events, of any streams, that are committed together or not at all."""

    def __init__(self, database: Path) -> None:
        self._database = database
        self.rows: list[tuple[str | int | None, ...]] = []

    def append(self, stream: Stream, events: Iterable[NewEvent], *, expected: int) -> None:
        """`expected` is the stream's last sequence as the writer knows it: 0 for a new stream."""
        for sequence, event in enumerate(events, start=expected + 1):
            payload = json.dumps(event.payload, separators=(",", ":"), allow_nan=False)
            payload = seal(payload, self._database)
            self.rows.append((*stream, sequence, event.event_type, payload, event.consensus_id))


# One statement is one transaction, so tasks that share the connection cannot interleave, and a
# task that is cancelled cannot leave a transaction open.
_INSERT = """
    INSERT INTO events
        (aggregate_type, aggregate_id, sequence, event_type, payload, consensus_id, timestamp)
    SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]'),
           json_extract(value, '$[3]'), json_extract(value, '$[4]'), json_extract(value, '$[5]'), ?
    FROM json_each(?)
"""
_SELECT = f"SELECT {', '.join(StoredEvent._fields)} FROM events"
_OF_STREAM = "aggregate_type = ? AND aggregate_id = ?"


class EventStore:
    def __init__(self, connection: aiosqlite.Connection, path: Path) -> None:
        self._connection = connection
        self._path = path
        self.leases: Leases = FileLeases(Home(path.parent))

    async def append(self, stream: Stream, events: Iterable[NewEvent], *, expected: int) -> None:
        """Once this returns, the events survive a crash. Raises Conflict on a lost race."""
        async with self.unit_of_work() as unit:
            unit.append(stream, events, expected=expected)

    async def append_after_last(
        self, stream: Stream, make_events: Callable[[StoredEvent | None], Sequence[NewEvent]]
    ) -> int:
        """For a stream that any process may write. Returns the stream's new last sequence.

        `make_events` is given the stream's last event, and is called again after a lost race.
        """
        for _ in range(MAX_RACES):
            last = await self.last(stream)
            expected, events = last.sequence if last else 0, make_events(last)
            with suppress(Conflict):
                await self.append(stream, events, expected=expected)
                return expected + len(events)
        raise Conflict(f"The {stream.aggregate_type} log is too busy to be written.", "Try again.")

    @asynccontextmanager
    async def unit_of_work(self) -> AsyncGenerator[UnitOfWork]:
        unit = UnitOfWork(self._path)
        yield unit
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        await self._execute(_INSERT, (now, json.dumps(unit.rows)))

    async def replay(self, stream: Stream, *, after: int = 0) -> list[StoredEvent]:
        """A stream's events in order, from the one following sequence `after`."""
        where = f"WHERE {_OF_STREAM} AND sequence > ? ORDER BY sequence"
        return await self._events(f"{_SELECT} {where}", (*stream, after))

    async def scan(
        self, stream: Stream, *, after: int = 0, newest_first: bool = False
    ) -> AsyncGenerator[StoredEvent]:
        """A stream as it is now, with only a page of it in memory at a time."""
        last = await self.last(stream)
        low, high = after, last.sequence if last else 0
        order = "DESC" if newest_first else "ASC"
        where = f"WHERE {_OF_STREAM} AND sequence > ? AND sequence <= ? ORDER BY sequence {order}"
        while page := await self._events(
            f"{_SELECT} {where} LIMIT {PAGE_EVENTS}", (*stream, low, high)
        ):
            for event in page:
                yield event
            if newest_first:
                high = page[-1].sequence - 1
            else:
                low = page[-1].sequence

    async def last(self, stream: Stream) -> StoredEvent | None:
        where = f"WHERE {_OF_STREAM} ORDER BY sequence DESC LIMIT 1"
        return next(iter(await self._events(f"{_SELECT} {where}", stream)), None)

    async def query(
        self,
        *,
        aggregate_type: str | None = None,
        aggregate_id: str | None = None,
        event_type: str | None = None,
        newest_first: bool = False,
        limit: int | None = None,
        offset: int = 0,
    ) -> list[StoredEvent]:
        """Events across streams, in the order in which they were committed."""
        filters = {
            "aggregate_type = ?": aggregate_type,
            "aggregate_id = ?": aggregate_id,
            "event_type = ?": event_type,
        }
        given = {condition: value for condition, value in filters.items() if value is not None}
        order = "DESC" if newest_first else "ASC"
        return await self._events(
            f"{_SELECT} WHERE {' AND '.join(given) or 1} ORDER BY position {order} LIMIT ?, ?",
            (*given.values(), offset, -1 if limit is None else limit),
        )

    async def ids(self, first_event_type: str) -> list[str]:
        """The aggregates that began with this type of event, newest first."""
        rows = await self._execute(
            "SELECT aggregate_id FROM events WHERE event_type = ? ORDER BY position DESC",
            (first_event_type,),
        )
        return [aggregate_id for (aggregate_id,) in rows]

    async def save_checkpoint(self, stream: Stream, sequence: int, state: str) -> None:
        earlier = [each for each in await self.checkpoints(stream) if each.sequence < sequence]
        previous_hash = earlier[-1].hash if earlier else ""
        state = seal(state, self._path)
        sealed = seal_checkpoint("/".join(stream), sequence, state, previous_hash)
        await self._execute(
            "INSERT OR REPLACE INTO checkpoints VALUES (?, ?, ?, ?, ?, ?)", (*stream, *sealed)
        )

    async def checkpoints(self, stream: Stream) -> list[Checkpoint]:
        """The intact ones, oldest first. With none, the caller replays from the start."""
        rows = await self._execute(
            f"SELECT {', '.join(Checkpoint._fields)} FROM checkpoints"
            f" WHERE {_OF_STREAM} ORDER BY sequence",
            stream,
        )
        intact = intact_checkpoints("/".join(stream), (Checkpoint(*row) for row in rows))
        return [self._unsealed(each) for each in intact]

    def _unsealed(self, checkpoint: Checkpoint) -> Checkpoint:
        if SEALED not in checkpoint.state:
            return checkpoint
        return checkpoint._replace(state=json.dumps(unseal(checkpoint.state, self._path)))

    async def verify(self) -> None:
        """Reads the whole file. Raises StoreFailure if it is damaged."""
        [(verdict,)] = await self._execute("PRAGMA quick_check(1)", ())
        if verdict != "ok":
            raise _failure(self._path, f"it is malformed ({' '.join(verdict.split())})")

    async def _events(self, sql: str, parameters: Sequence[object]) -> list[StoredEvent]:
        rows = await self._execute(sql, parameters)
        try:
            return [StoredEvent._make((*row[:-1], unseal(row[-1], self._path))) for row in rows]
        except (ValueError, TypeError) as error:
            raise _failure(self._path, f"an event is damaged ({error})") from error

    async def _execute(self, sql: str, parameters: Sequence[object]) -> Iterable[Any]:
        try:
            return await self._connection.execute_fetchall(sql, parameters)
        except sqlite3.IntegrityError as error:
            raise Conflict("Another process wrote to the same record first.") from error
        except _DATABASE_ERRORS as error:
            raise _failure(self._path, error) from error


@asynccontextmanager
async def open_store(path: Path) -> AsyncGenerator[EventStore]:
    async with AsyncExitStack() as stack:
        try:
            connection = await stack.enter_async_context(
                aiosqlite.connect(path, isolation_level=None, timeout=BUSY_TIMEOUT_SECONDS)
            )
            await _prepare(connection, path)
        except _DATABASE_ERRORS as error:
            raise _failure(path, error) from error
        yield EventStore(connection, path)


async def _prepare(connection: aiosqlite.Connection, path: Path) -> None:
    await connection.execute_fetchall("PRAGMA synchronous = FULL")
    if await is_outdated(connection, path):
        # SQLite does not wait for another process while it switches to WAL, so we take turns.
        async with locked_in_turn(path.with_name(path.name + ".lock")):
            await migrate(connection, await schema_version(connection, path))


def _failure(path: Path, cause: object) -> StoreFailure:
    return StoreFailure(
        f"Cannot use the event store {path}: {cause}.",
        "Check the disk's free space and the file's permissions. If the file is damaged, "
        "restore it or move it away.",
    )
