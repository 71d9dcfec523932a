"""The part of a store that is the same on SQLite and on PostgreSQL."""

import json
from abc import abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from typing import Any, ClassVar, NamedTuple

from .checkpoints import Checkpoint, intact_checkpoints, seal_checkpoint
from .events import Conflict, EventStore, NewEvent, StoredEvent, StoreFailure, Stream, UnitOfWork
from .leases import Lease
from .sealing import SEALED, Sealer

PAGE_EVENTS = 200
MAX_RACES = 1000
_NO_LIMIT = 2**62


class Row(NamedTuple):
    """An event as a database has it."""

    aggregate_type: str
    aggregate_id: str
    sequence: int
    event_type: str
    timestamp: str
    consensus_id: str | None
    payload: str

    @property
    def stream(self) -> Stream:
        return Stream(self.aggregate_type, self.aggregate_id)


class Condition(NamedTuple):
    sql: str
    values: Sequence[object]


class SqlStore(EventStore):
    """Statements have `?` for each value."""

    SCHEMA: ClassVar[str] = ""
    """What stands before a table's name."""
    AGE: ClassVar[tuple[str, ...]] = ("position",)
    """The columns that put the events of several streams in order."""

    def __init__(self, sealer: Sealer) -> None:
        self._sealer = sealer

    @abstractmethod
    async def _fetch(self, sql: str, values: Sequence[object]) -> Iterable[Any]: ...

    @abstractmethod
    async def _insert(self, rows: Sequence[Row], lease: Lease | None) -> None:
        """All or none. Raises Conflict if one is there already, or would leave a gap."""

    @abstractmethod
    async def _put_checkpoint(self, stream: Stream, checkpoint: Checkpoint) -> None: ...

    @abstractmethod
    def _visible(self, kind: str | None) -> Condition:
        """Which rows, of this kind or of any, are ours to see."""

    @abstractmethod
    def _failure(self, cause: object) -> StoreFailure: ...

    async def append(
        self,
        stream: Stream,
        events: Iterable[NewEvent],
        *,
        expected: int,
        lease: Lease | None = None,
    ) -> None:
        unit = UnitOfWork()
        unit.append(stream, events, expected=expected)
        await self._commit(unit, lease)

    async def append_after_last(
        self, stream: Stream, make_events: Callable[[StoredEvent | None], Sequence[NewEvent]]
    ) -> int:
        for _ in range(MAX_RACES):
            last = await self.last(stream)
            expected, events = last.sequence if last else 0, make_events(last)
            with suppress(Conflict):
                await self.append(stream, events, expected=expected)
                return expected + len(events)
        raise Conflict(f"The {stream.aggregate_type} log is too busy to be written.", "Try again.")

    @asynccontextmanager
    async def unit_of_work(self) -> AsyncGenerator[UnitOfWork]:
        unit = UnitOfWork()
        yield unit
        await self._commit(unit, None)

    async def _commit(self, unit: UnitOfWork, lease: Lease | None) -> None:
        now, rows = datetime.now(UTC).isoformat(timespec="microseconds"), list[Row]()
        for stream, sequence, (event_type, payload, consensus_id) in unit.events:
            sealed = self._sealer.seal(json.dumps(payload, separators=(",", ":"), allow_nan=False))
            rows.append(Row(*stream, sequence, event_type, now, consensus_id, sealed))
        if rows:
            await self._insert(rows, lease)

    async def replay(self, stream: Stream, *, after: int = 0) -> list[StoredEvent]:
        return await self._events(self._of(stream), "AND sequence > ? ORDER BY sequence", after)

    async def scan(
        self, stream: Stream, *, after: int = 0, newest_first: bool = False
    ) -> AsyncGenerator[StoredEvent]:
        last = await self.last(stream)
        low, high = after, last.sequence if last else 0
        order = _order(["sequence"], newest_first)
        rest = f"AND sequence > ? AND sequence <= ? {order} LIMIT {PAGE_EVENTS}"
        while page := await self._events(self._of(stream), rest, low, high):
            for event in page:
                yield event
            if newest_first:
                high = page[-1].sequence - 1
            else:
                low = page[-1].sequence

    async def last(self, stream: Stream) -> StoredEvent | None:
        found = await self._events(self._of(stream), "ORDER BY sequence DESC LIMIT 1")
        return found[0] if found else None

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
        where = self._where(aggregate_type, aggregate_id=aggregate_id, event_type=event_type)
        order = _order(self.AGE if aggregate_id is None else ["position"], newest_first)
        most = _NO_LIMIT if limit is None else limit
        return await self._events(where, f"{order} LIMIT ? OFFSET ?", most, offset)

    async def ids(self, first_event_type: str) -> list[str]:
        where, order = self._where(None, event_type=first_event_type), _order(self.AGE, True)
        sql = f"SELECT aggregate_id FROM {self.SCHEMA}events WHERE {where.sql} {order}"
        return [aggregate_id for (aggregate_id,) in await self._fetch(sql, where.values)]

    async def save_checkpoint(self, stream: Stream, sequence: int, state: str) -> None:
        earlier = [each for each in await self.checkpoints(stream) if each.sequence < sequence]
        previous_hash = earlier[-1].hash if earlier else ""
        state = self._sealer.seal(state)
        await self._put_checkpoint(
            stream, seal_checkpoint("/".join(stream), sequence, state, previous_hash)
        )

    async def checkpoints(self, stream: Stream) -> list[Checkpoint]:
        where = self._of(stream)
        rows = await self._fetch(
            f"SELECT {', '.join(Checkpoint._fields)} FROM {self.SCHEMA}checkpoints"
            f" WHERE {where.sql} ORDER BY sequence",
            where.values,
        )
        intact = intact_checkpoints("/".join(stream), (Checkpoint(*row) for row in rows))
        return [self._unsealed(each) for each in intact]

    def _unsealed(self, checkpoint: Checkpoint) -> Checkpoint:
        if SEALED not in checkpoint.state:
            return checkpoint
        return checkpoint._replace(state=json.dumps(self._sealer.unseal(checkpoint.state)))

    def _of(self, stream: Stream) -> Condition:
        return self._where(stream.aggregate_type, aggregate_id=stream.aggregate_id)

    def _where(self, kind: str | None, **columns: str | None) -> Condition:
        given = {k: v for k, v in {"aggregate_type": kind, **columns}.items() if v is not None}
        visible = self._visible(kind)
        sql = " AND ".join([visible.sql, *(f"{column} = ?" for column in given)])
        return Condition(sql, (*visible.values, *given.values()))

    async def _events(self, where: Condition, rest: str, *values: object) -> list[StoredEvent]:
        columns = ", ".join(StoredEvent._fields)
        sql = f"SELECT {columns} FROM {self.SCHEMA}events WHERE {where.sql} {rest}"
        rows, unseal = await self._fetch(sql, (*where.values, *values)), self._sealer.unseal
        try:
            return [StoredEvent._make((*row[:-1], unseal(row[-1]))) for row in rows]
        except (ValueError, TypeError) as error:
            raise self._failure(f"an event is damaged ({error})") from error


def _order(columns: Iterable[str], newest_first: bool) -> str:
    return "ORDER BY " + ", ".join(f"{each} DESC" if newest_first else each for each in columns)
