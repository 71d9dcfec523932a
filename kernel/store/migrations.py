"""The database's schema, as an ordered list. Append to it; never edit a released entry."""

from collections.abc import Sequence
from pathlib import Path

import aiosqlite

from ..errors import Refused

APPLICATION_ID = 0x4F4F4F53  # "OOOS": tells our database from any other.

MIGRATIONS: Sequence[str] = (
    """
    CREATE TABLE events (
        position       INTEGER PRIMARY KEY,
        aggregate_type TEXT NOT NULL,
        aggregate_id   TEXT NOT NULL,
        sequence       INTEGER NOT NULL,
        event_type     TEXT NOT NULL,
        payload        TEXT NOT NULL,
        timestamp      TEXT NOT NULL,
        consensus_id   TEXT,
        UNIQUE (aggregate_type, aggregate_id, sequence)
    );
    CREATE INDEX events_by_type ON events (event_type);

    -- The unique key stops a stale writer; this stops one that would leave a gap.
    CREATE TRIGGER events_have_no_gaps BEFORE INSERT ON events
    WHEN NEW.sequence != 1 AND NOT EXISTS (
        SELECT 1 FROM events
        WHERE aggregate_type = NEW.aggregate_type
          AND aggregate_id = NEW.aggregate_id
          AND sequence = NEW.sequence - 1
    )
    BEGIN SELECT RAISE(ABORT, 'sequence gap'); END;

    CREATE TABLE checkpoints (
        aggregate_type TEXT NOT NULL,
        aggregate_id   TEXT NOT NULL,
        sequence       INTEGER NOT NULL,
        state          TEXT NOT NULL,
        previous_hash  TEXT NOT NULL,
        hash           TEXT NOT NULL,
        PRIMARY KEY (aggregate_type, aggregate_id, sequence)
    );
    """,
    # No table changes. A release that cannot read sealed payloads would run their redacted form.
    "SELECT 1",
)


async def schema_version(connection: aiosqlite.Connection, path: Path) -> int:
    """How many migrations were applied. Refuses, untouched, a database that we cannot keep."""
    ((application_id, version, tables),) = await connection.execute_fetchall(
        "SELECT *, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    )
    if tables and application_id != APPLICATION_ID:
        raise Refused(
            f"{path} is another program's database.",
            "Move it away, or set OUROBOROS_HOME to another folder.",
        )
    if version > len(MIGRATIONS):
        raise Refused(
            f"{path} was written by a newer release "
            f"(format {version}; this one reads up to {len(MIGRATIONS)}).",
            "Upgrade Ouroboros; the file was not changed.",
        )
    return version


async def is_outdated(connection: aiosqlite.Connection, path: Path) -> bool:
    return await schema_version(connection, path) < len(MIGRATIONS)


async def migrate(connection: aiosqlite.Connection, applied: int) -> None:
    """Apply what is missing, each step in one transaction with its version number."""
    await connection.execute_fetchall("PRAGMA journal_mode = WAL")
    for version, script in enumerate(MIGRATIONS[applied:], start=applied + 1):
        await connection.executescript(
            f"BEGIN IMMEDIATE; {script};"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {version}; COMMIT;"
        )
