"""Events in PostgreSQL."""

import copy
import uuid
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from ...home import Home
from ...settings import Settings
from ...store_url import keep_secret, parse_store_url
from ..checkpoints import Checkpoint
from ..events import SHARED_KINDS, Conflict, EventStore, StoreFailure, Stream
from ..leases import FileLeases, Lease, LeaseLost
from ..machine import machine_name
from ..sealing import Sealer
from ..sql import Condition, Row, SqlStore
from .connection import Database
from .leases import SharedLeases
from .schema import MIGRATIONS

_COLUMNS = ", ".join(Row._fields)
_KEY = "scope, aggregate_type, aggregate_id, sequence"
# The lock on the lease's row keeps a take-over waiting until this has committed.
_INSERT = f"""
    INSERT INTO ouroboros.events (write_id, scope, {_COLUMNS})
    SELECT ?, scope, {_COLUMNS}
    FROM unnest(
        ?::text[], ?::text[], ?::text[], ?::integer[], ?::text[], ?::text[], ?::text[], ?::text[]
    ) WITH ORDINALITY AS given (scope, {_COLUMNS}, number)
    WHERE ? OR EXISTS (SELECT FROM ouroboros.leases WHERE name = ? AND token = ? FOR SHARE)
    ORDER BY number
    RETURNING 1
"""
_IS_OURS = f"SELECT FROM ouroboros.events WHERE ({_KEY}, write_id) = (?, ?, ?, ?, ?)"
_IS_HELD = "SELECT FROM ouroboros.leases WHERE name = ? AND token = ?"
# As a plain join, it could read the whole table for each page of a migration.
_ROWS_AT = f"""
    SELECT {", ".join(f"found.{column}" for column in Row._fields)}
    FROM unnest(?::text[], ?::text[], ?::text[], ?::integer[]) AS wanted ({_KEY})
    CROSS JOIN LATERAL (
        SELECT * FROM ouroboros.events
        WHERE ({_KEY}) = (wanted.scope, wanted.aggregate_type, wanted.aggregate_id, wanted.sequence)
        LIMIT 1
    ) AS found
"""
_PUT_CHECKPOINT = f"""
    INSERT INTO ouroboros.checkpoints VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT ({_KEY}) DO UPDATE
    SET state = excluded.state, previous_hash = excluded.previous_hash, hash = excluded.hash
"""

Scoped = tuple[str, Row]


class PostgresStore(SqlStore):
    SCHEMA = "ouroboros."
    # A history that was migrated has later positions than events that are newer than it.
    AGE = ("timestamp", "position")

    def __init__(self, database: Database, home: Home, lease_seconds: int) -> None:
        super().__init__(Sealer(home.events))
        self._database = database
        self.name = database.url.shown
        self.machine = self._own_scope = machine_name(home)
        self.local_leases = local = FileLeases(home)
        self.leases = SharedLeases(database, local, self._own_scope, lease_seconds)

    def scope_of(self, kind: str) -> str:
        return "" if kind in SHARED_KINDS else self._own_scope

    async def machines(self) -> list[str]:
        sql = "SELECT DISTINCT scope FROM ouroboros.events WHERE scope != '' ORDER BY 1"
        return [scope for (scope,) in await self._fetch(sql, ())]

    def seen_from(self, machine: str) -> EventStore:
        other = copy.copy(self)
        other.machine = other._own_scope = machine
        return other

    async def verify(self) -> str:
        """The server looks after its own files. This asks whether we may write, and how safely."""
        [(version, may_write, is_synced)] = await self._fetch(
            "SELECT split_part(current_setting('server_version'), ' ', 1),"
            " has_table_privilege('ouroboros.events', 'INSERT')"
            " AND NOT current_setting('transaction_read_only')::boolean,"
            " current_setting('fsync')::boolean",
            (),
        )
        if not may_write:
            raise self._failure("this role can read it, and cannot write to it")
        caution = "" if is_synced else " With `fsync` off, a power cut can lose events."
        facts = f"PostgreSQL {version}, format {len(MIGRATIONS)}"
        return f"{self.name} answers ({facts}), and knows this home as {self.machine}.{caution}"

    async def rows_at(self, wanted: Sequence[Scoped]) -> list[Row]:
        """What is stored in the places of these rows."""
        keys = [(scope, *row.stream, row.sequence) for scope, row in wanted]
        return [Row(*row) for row in await self._fetch(_ROWS_AT, _by_column(keys))] if keys else []

    async def insert_rows(self, rows: Sequence[Scoped], lease: Lease | None = None) -> None:
        write_id, held = uuid.uuid4(), (lease.name, lease.token) if lease else ("", "")
        columns = _by_column([(scope, *row) for scope, row in rows])
        try:
            if await self._fetch(_INSERT, (write_id, *columns, not held[1], *held)):
                return
        except Conflict:
            pass
        # It may have been sent twice, and have been committed the first time.
        scope, first = rows[0]
        if await self._fetch(_IS_OURS, (scope, *first.stream, first.sequence, write_id)):
            return
        if lease and lease.token and not await self._fetch(_IS_HELD, held):
            lease.is_lost = True
            raise LeaseLost(lease.name)
        raise Conflict

    async def _fetch(self, sql: str, values: Sequence[object]) -> list[Any]:
        return await self._database.fetch(sql, values)

    async def _insert(self, rows: Sequence[Row], lease: Lease | None) -> None:
        await self.insert_rows([(self.scope_of(row.aggregate_type), row) for row in rows], lease)

    async def _put_checkpoint(self, stream: Stream, checkpoint: Checkpoint) -> None:
        scope = self.scope_of(stream.aggregate_type)
        await self._fetch(_PUT_CHECKPOINT, (scope, *stream, *checkpoint))

    def _visible(self, kind: str | None) -> Condition:
        if kind is None:
            return Condition("scope IN ('', ?)", (self._own_scope,))
        return Condition("scope = ?", (self.scope_of(kind),))

    def _failure(self, cause: object) -> StoreFailure:
        return self._database.failure(cause)


@asynccontextmanager
async def open_postgres(
    home: Home, settings: Settings, tell: Callable[[str], None]
) -> AsyncGenerator[PostgresStore]:
    """A server that is down from the start is not waited for."""
    assert settings.store
    url = parse_store_url(settings.store)
    keep_secret(url)
    database = Database(url, settings.store_patience, tell)
    try:
        await database.fetch("SELECT", waits=False)
        yield PostgresStore(database, home, settings.lease_seconds)
    finally:
        await database.close()


def _by_column(rows: Iterable[Sequence[object]]) -> list[list[object]]:
    return [list(column) for column in zip(*rows, strict=True)]
