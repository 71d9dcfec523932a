"""The audit log: a stream for each machine, in which an event holds the hash of the one before."""

import hashlib
import json
from collections.abc import AsyncGenerator, AsyncIterable, Sequence
from typing import NamedTuple

from ..kernel.redaction import may_hold_secret, redact_data
from ..kernel.store import EventStore, NewEvent, StoredEvent, Stream
from ..plugins.audit_trail import AuditEvent

STREAM = Stream("plugin", "audit")


async def append(store: EventStore, events: Sequence[AuditEvent]) -> None:
    """Stores all of the events or none. Once this returns, they survive a crash."""
    # Redacted before they are hashed, so that the chain can be checked from the database alone.
    events = [redact_data(each) if may_hold_secret(json.dumps(each)) else each for each in events]

    def chained(last: StoredEvent | None) -> list[NewEvent]:
        previous = str(_payload(last).get("hash", "")) if last else ""
        sealed: list[NewEvent] = []
        for sequence, event in enumerate(events, start=last.sequence + 1 if last else 1):
            linked = event | {"sequence": sequence, "previous_hash": previous}
            previous = _hash(linked)
            sealed.append(NewEvent(event["event_type"], linked | {"hash": previous}))
        return sealed

    await store.append_after_last(STREAM, chained)


async def read_events(
    store: EventStore, *, after: int = 0, newest_first: bool = False
) -> AsyncGenerator[tuple[int, AuditEvent]]:
    """Yields each event with its number, a page at a time: the log may not fit in memory."""
    async for row in store.scan(STREAM, after=after, newest_first=newest_first):
        yield row.sequence, _payload(row)


class Verification(NamedTuple):
    events: int
    head: str | None
    """The hash of the last event before the first fault."""
    problem: str | None


async def verify(rows: AsyncIterable[StoredEvent], known_head: str | None = None) -> Verification:
    """A log whose end was cut off still verifies. Only `known_head` can reveal that."""
    count, previous, problem = 0, "", None
    has_head = known_head is None
    async for row in rows:
        count += 1
        if not (problem := problem or _fault(row, count, previous)):
            previous = row.payload["hash"]
            has_head = has_head or previous == known_head
    if not problem and not has_head:
        problem = f"No event has the hash {known_head}: the log was cut short or rewritten."
    return Verification(count, previous or None, problem)


def _fault(row: StoredEvent, sequence: int, previous: str) -> str | None:
    event = _payload(row)
    unsealed = {key: value for key, value in event.items() if key != "hash"}
    if event.get("hash") != _hash(unsealed) or event.get("event_type") != row.event_type:
        return f"Event {row.sequence} was edited."
    if event.get("sequence") != sequence or row.sequence != sequence:
        return f"Event {sequence} was removed or moved."
    if event.get("previous_hash") != previous:
        return f"Event {sequence} does not follow from the one before: one of them was replaced."
    return None


def _payload(row: StoredEvent) -> AuditEvent:
    """A row that was tampered with may hold any JSON, not only an object."""
    return row.payload if type(row.payload) is dict else {}


def _hash(event: AuditEvent) -> str:
    canonical = json.dumps(event, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()
