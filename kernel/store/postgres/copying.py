"""Copies a home's history from SQLite to a shared store, row for row."""

from collections.abc import Callable
from typing import NamedTuple

from ..events import StoreFailure, Stream
from ..sql import Row
from ..sqlite import SqliteStore
from .store import PostgresStore

ScopeOf = Callable[[Row], str | None]
"""None for a row that is left out."""


class Copied(NamedTuple):
    events: int
    """Those of the source that the target has now."""
    added: int
    set_aside: set[Stream]
    """The target has other events under these names, so the source's went to `aside`."""
    aside: str
    damaged: set[Stream]


async def copy_history(source: SqliteStore, target: PostgresStore) -> Copied:
    """Adds what the target lacks and changes nothing else, so it can be cut off and repeated."""
    await source.verify()
    damaged, aside = await source.streams_with_gaps(), f"{target.machine}.sqlite"
    clashing = await _clashing(source, target)

    def scope_of(row: Row) -> str | None:
        if row.stream in damaged:
            return None
        # A request to cancel must not reach another's run of the same id.
        owner = Stream("run", row.aggregate_id) if row.aggregate_type == "signal" else None
        is_aside = row.stream in clashing or owner in clashing
        return aside if is_aside else target.scope_of(row.aggregate_type)

    added = await _add_missing(source, target, scope_of)
    return Copied(await _verify(source, target, scope_of), added, clashing, aside, damaged)


async def _clashing(source: SqliteStore, target: PostgresStore) -> set[Stream]:
    found: set[Stream] = set()
    async for page in source.pages():
        stored = await target.rows_at([(target.scope_of(row.aggregate_type), row) for row in page])
        found |= {row.stream for row in set(stored).difference(page)}
    return found


async def _add_missing(source: SqliteStore, target: PostgresStore, scope_of: ScopeOf) -> int:
    added = 0
    async for page in source.pages():
        wanted = _scoped(page, scope_of)
        present = {(row.stream, row.sequence) for row in await target.rows_at(wanted)}
        if missing := [(s, row) for s, row in wanted if (row.stream, row.sequence) not in present]:
            await target.insert_rows(missing)
            added += len(missing)
    return added


async def _verify(source: SqliteStore, target: PostgresStore, scope_of: ScopeOf) -> int:
    """Reads every row back, and compares each of its columns."""
    count = 0
    async for page in source.pages():
        wanted = _scoped(page, scope_of)
        for row in {row for _, row in wanted}.difference(await target.rows_at(wanted)):
            raise StoreFailure(
                f"Event {row.sequence} of {'/'.join(row.stream)} differs in {target.name}.",
                "The copy is not whole. The source was not changed.",
            )
        count += len(wanted)
    return count


def _scoped(page: list[Row], scope_of: ScopeOf) -> list[tuple[str, Row]]:
    return [(scope, row) for row in page if (scope := scope_of(row)) is not None]
