"""Requests to the owner of a run or a job. They travel through the store, from any process.

They have a stream of their own, so that the owner remains the one writer of its own stream.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from .events import Conflict, EventStore, NewEvent, StoredEvent, Stream

POLL_SECONDS = 0.2

CANCEL = "cancel.requested"
STOP_AGENT = "agent.stop_requested"


async def send_signal(store: EventStore, to: str, kind: str, **details: str) -> None:
    stream = Stream("signal", to)
    while True:
        last = await store.last(stream)
        with suppress(Conflict):
            expected = last.sequence if last else 0
            return await store.append(stream, [NewEvent(kind, details)], expected=expected)


async def cancel_reason(store: EventStore, to: str) -> str | None:
    """Why it is to be cancelled. None if nobody has asked for that."""
    sent = await store.replay(Stream("signal", to))
    return next((each.payload["reason"] for each in sent if each.event_type == CANCEL), None)


async def signals(store: EventStore, to: str) -> AsyncIterator[StoredEvent]:
    """All that were sent so far, then each new one."""
    seen = 0
    while True:
        for event in await store.replay(Stream("signal", to), after=seen):
            seen = event.sequence
            yield event
        await asyncio.sleep(POLL_SECONDS)
