"""The audit log: one stream of events, each of which seals the one before it."""

import hashlib
import json
import os
from collections.abc import AsyncGenerator, AsyncIterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..kernel.redaction import may_hold_secret, redact_data
from ..kernel.store import EventStore, NewEvent, StoredEvent, Stream
from ..plugins.stored import now

STREAM = Stream("plugin", "audit")
# A race is lost only to a writer who got through, so this many means something else is wrong.

_OLDEST_EVENTS = {"invoked", "permission_used", "completed", "failed", "installed", "trusted"}

AuditEvent = dict[str, Any]


@dataclass(frozen=True)
class Trail:
    """What the events of one call have in common. All of it is redacted already."""

    store: EventStore
    plugin: Mapping[str, str]
    command: Mapping[str, Any]
    trust_state: str
    permissions: Sequence[str] = ()
    capabilities: Sequence[str] = ()
    provenance: Mapping[str, str] = field(default_factory=dict[str, str])
    correlation_id: str = field(default_factory=lambda: os.urandom(8).hex())
    observation: Mapping[str, str] | None = None
    """What a hook is told of, where no command of its plugin was called."""

    def event(
        self, kind: str, status: str = "success", message: str = "", /, **provenance: object
    ) -> AuditEvent:
        facts = {"correlation_id": self.correlation_id, **self.provenance, **provenance}
        return {
            "schema_version": "0.6" if self.observation else _schema_version(kind),
            "event_type": f"plugin.{kind}",
            "occurred_at": now(),
            "plugin": self.plugin,
            "command": self.command,
            **({"observation": self.observation} if self.observation else {}),
            "trust_state": self.trust_state,
            "capabilities_used": list(self.capabilities),
            "permissions_used": list(self.permissions),
            "result": {"status": status} | ({"message": message} if message else {}),
            "provenance": {key: str(value) for key, value in facts.items() if value != ""},
        }

    async def record(
        self, kind: str, status: str = "success", message: str = "", /, **provenance: object
    ) -> None:
        await append(self.store, [self.event(kind, status, message, **provenance)])


def plugin_field(name: str, version: str, source_type: str) -> dict[str, str]:
    return {"name": name, "version": version, "source_type": source_type}


async def append(store: EventStore, events: Sequence[AuditEvent]) -> None:
    """Once this returns they survive a crash, all of them."""
    # Before they are hashed, so that the chain can be checked from the database alone.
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
    """Each with its number. The log may be far larger than memory."""
    async for row in store.scan(STREAM, after=after, newest_first=newest_first):
        yield row.sequence, _payload(row)


@dataclass(frozen=True)
class Verdict:
    events: int
    head: str | None
    """The hash of the last event up to which the chain is whole."""
    problem: str | None


async def verify(rows: AsyncIterable[StoredEvent], known_head: str | None = None) -> Verdict:
    """A chain that was cut short is whole in itself. Only a head noted earlier reveals it."""
    count, previous, problem = 0, "", None
    has_head = known_head is None
    async for row in rows:
        count += 1
        if not (problem := problem or _fault(row, count, previous)):
            previous = row.payload["hash"]
            has_head = has_head or previous == known_head
    if not problem and not has_head:
        problem = f"No event has the hash {known_head}: the log was cut short or rewritten."
    return Verdict(count, previous or None, problem)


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
    """Whoever edits a row can leave any JSON there."""
    return row.payload if type(row.payload) is dict else {}


def _hash(event: AuditEvent) -> str:
    canonical = json.dumps(event, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _schema_version(kind: str) -> str:
    """The version that first had this kind of event."""
    family = {"hook": "0.3", "tool": "0.4"}.get(kind.partition(".")[0])
    return family or ("0.1" if kind in _OLDEST_EVENTS else "1.0")
