"""The tables, as an ordered list of migrations. Append to it; never edit a released entry."""

from collections.abc import Sequence
from typing import Any, LiteralString

from psycopg import AsyncConnection

from ...errors import Refused

_LOCK = 0x4F4F4F53  # "OOOS"

MIGRATIONS: Sequence[LiteralString] = (
    """
    CREATE TABLE ouroboros.format (version integer NOT NULL);
    INSERT INTO ouroboros.format VALUES (0);

    CREATE TABLE ouroboros.events (
        position       bigint GENERATED ALWAYS AS IDENTITY,
        -- The machine whose stream it is, or '' for one that all share.
        scope          text COLLATE "C" NOT NULL,
        aggregate_type text COLLATE "C" NOT NULL,
        aggregate_id   text COLLATE "C" NOT NULL,
        sequence       integer NOT NULL,
        event_type     text COLLATE "C" NOT NULL,
        timestamp      text COLLATE "C" NOT NULL,
        consensus_id   text,
        -- Not jsonb, which refuses NUL and reorders keys.
        payload        text NOT NULL,
        -- Tells a writer whose answer was lost whether the row is its own.
        write_id       uuid NOT NULL,
        previous       integer GENERATED ALWAYS AS (NULLIF(sequence - 1, 0)) STORED,
        -- The first stops a stale writer, and the second one that would leave a gap.
        PRIMARY KEY (scope, aggregate_type, aggregate_id, sequence),
        FOREIGN KEY (scope, aggregate_type, aggregate_id, previous) REFERENCES ouroboros.events
    );
    CREATE INDEX events_by_type ON ouroboros.events (event_type, timestamp, position);

    CREATE TABLE ouroboros.checkpoints (
        scope          text COLLATE "C" NOT NULL,
        aggregate_type text COLLATE "C" NOT NULL,
        aggregate_id   text COLLATE "C" NOT NULL,
        sequence       integer NOT NULL,
        state          text NOT NULL,
        previous_hash  text NOT NULL,
        hash           text NOT NULL,
        PRIMARY KEY (scope, aggregate_type, aggregate_id, sequence)
    );

    CREATE TABLE ouroboros.leases (
        name       text COLLATE "C" PRIMARY KEY,
        token      text NOT NULL,
        machine    text NOT NULL,
        renewed_at timestamptz NOT NULL,
        lasts      interval NOT NULL
    );
    """,
)


async def prepare(connection: AsyncConnection[Any], name: str) -> None:
    """Applies what is missing, in one transaction. `name` is the store's, for messages."""
    if await _version(connection, name) == len(MIGRATIONS):
        return
    async with connection.transaction():
        await connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        await connection.execute("SELECT pg_advisory_xact_lock(%s)", [_LOCK])
        # `IF NOT EXISTS` would need a right that the owner of a schema may lack.
        found = await connection.execute("SELECT FROM pg_namespace WHERE nspname = 'ouroboros'")
        if not found.rowcount:
            await connection.execute("CREATE SCHEMA ouroboros")
        for script in MIGRATIONS[await _version(connection, name) :]:
            await connection.execute(script)
        await connection.execute("UPDATE ouroboros.format SET version = %s", [len(MIGRATIONS)])


async def _version(connection: AsyncConnection[Any], name: str) -> int:
    """Refuses, untouched, a database that we cannot keep."""
    found = await connection.execute(
        "SELECT tablename FROM pg_tables WHERE schemaname = 'ouroboros'"
    )
    tables = [table for (table,) in await found.fetchall()]
    if not tables:
        return 0
    if "format" not in tables:
        raise Refused(
            f"In {name}, the schema `ouroboros` is another program's.", "Use another database."
        )
    found = await connection.execute("SELECT max(version) FROM ouroboros.format")
    [(version,)] = await found.fetchall()
    if version > len(MIGRATIONS):
        raise Refused(
            f"{name} was written by a newer release "
            f"(format {version}; this one reads up to {len(MIGRATIONS)}).",
            "Upgrade Ouroboros; the database was not changed.",
        )
    return version
