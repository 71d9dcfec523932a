"""An aggregate is a stream of typed events, and the state that they fold into.

Runs, jobs and sessions are all opened, listed and appended to through `Aggregate`.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from pydantic import ValidationError

from ..errors import Refused
from ..frozen import Frozen
from .events import SHARED_KINDS, EventStore, NewEvent, StoredEvent, Stream
from .leases import DEFAULT_TIMEOUT_SECONDS, Lease, Leases
from .sealing import SEALED


class Event(Frozen):
    """Something that has happened. A subclass's `TYPE` and fields are a stored format."""

    TYPE: ClassVar[str]

    @classmethod
    def from_json(cls, payload: dict[str, Any]) -> Self:
        """Override this and `to_json` where the stored payload is not simply the fields."""
        return cls.model_validate(payload)


S = TypeVar("S", bound=Frozen)
E = TypeVar("E", bound=Event)


class Observed(NamedTuple, Generic[S]):
    """What a process other than the owner sees."""

    state: S
    has_owner: bool
    """If not, and the state says that work is under way, then the owner was killed."""


class Aggregate(Generic[S, E]):
    def __init__(
        self,
        kind: str,
        state: type[S],
        events: Iterable[type[E]],
        fold: Callable[[S | None, E], S],
    ) -> None:
        """The first of `events` begins each stream, and is folded onto None."""
        self.kind = kind
        self.state = state
        self.fold = fold
        self._events = {event.TYPE: event for event in events}

    def stream(self, id: str) -> Stream:
        return Stream(self.kind, id)

    def lease_name(self, id: str) -> str:
        return id

    def leases(self, store: EventStore) -> Leases:
        return store.leases if self.kind in SHARED_KINDS else store.local_leases

    async def ids(self, store: EventStore) -> list[str]:
        """Newest first."""
        return await store.ids(next(iter(self._events)))

    async def exists(self, store: EventStore, id: str) -> bool:
        return await store.last(self.stream(id)) is not None

    async def open(self, store: EventStore, id: str, lease: Lease | None = None) -> "Journal[S, E]":
        journal = Journal(store, self, id, lease)
        await journal.load()
        return journal

    async def load(self, store: EventStore, id: str) -> S:
        return (await self.open(store, id)).state

    async def find(self, store: EventStore, id: str) -> S | None:
        """Like `load`, for a stream that may have no events."""
        journal = await self.open(store, id)
        return journal.state if journal.sequence else None

    async def observe(self, store: EventStore, id: str) -> Observed[S]:
        return await Journal(store, self, id).observe()

    @asynccontextmanager
    async def own(
        self, store: EventStore, id: str, timeout: float = DEFAULT_TIMEOUT_SECONDS
    ) -> "AsyncGenerator[Journal[S, E]]":
        """Open it as its only writer. Raises InUse if another process still is after `timeout`."""
        async with self.leases(store).hold(self.lease_name(id), timeout, label=id) as lease:
            yield await self.open(store, id, lease)

    async def create(self, store: EventStore, id: str, first: E) -> None:
        """Raises Conflict if the id is taken."""
        await Journal(store, self, id).record(first)

    async def append(self, store: EventStore, id: str, event: E) -> None:
        """For a stream that has no owner, so that any process may add to it."""
        new = NewEvent(event.TYPE, event.to_json())
        await store.append_after_last(self.stream(id), lambda _: [new])

    async def history(self, store: EventStore, id: str) -> list[E]:
        return [self.parse(stored) for stored in await store.replay(self.stream(id))]

    def parse(self, stored: StoredEvent) -> E:
        """To go on without an event that cannot be read would misread the history."""
        if stored.event_type not in self._events:
            raise Refused(
                f"{stored.aggregate_id} holds an event from a newer release "
                f"(`{stored.event_type}`).",
                "Upgrade Ouroboros; nothing was changed.",
            )
        payload = {key: value for key, value in stored.payload.items() if key != SEALED}
        try:
            return self._events[stored.event_type].from_json(payload)
        except ValidationError:
            raise Refused(
                f"Event {stored.sequence} of {stored.aggregate_id} is damaged.",
                "Restore the store from a backup. Other runs and sessions are not affected.",
            ) from None


class Journal(Generic[S, E]):
    """One stream's state, kept in step with its events. Only its owner records."""

    def __init__(
        self, store: EventStore, aggregate: Aggregate[S, E], id: str, lease: Lease | None = None
    ) -> None:
        self.sequence = 0
        self.on_change: Callable[[S], None] = lambda _: None
        self._store = store
        self._lease = lease
        self._aggregate = aggregate
        self._stream = aggregate.stream(id)
        self._state: S | None = None
        self._writing = asyncio.Lock()
        self._is_redacted = False

    @property
    def state(self) -> S:
        assert self._state is not None, "nothing has been recorded yet"
        return self._state

    @property
    def is_taken_over(self) -> bool:
        """As far as this process has heard."""
        return self._lease is not None and self._lease.is_lost

    async def load(self) -> None:
        """From the newest checkpoint that is intact and fits the state, else from the start."""
        for checkpoint in reversed(await self._store.checkpoints(self._stream)):
            if SEALED in (state := json.loads(checkpoint.state)):
                continue
            with suppress(ValidationError):
                self._state = self._aggregate.state.model_validate(state)
                self.sequence = checkpoint.sequence
                break
        await self.catch_up()

    async def catch_up(self) -> None:
        """For an onlooker: take in what the owner has recorded since."""
        for stored in await self._store.replay(self._stream, after=self.sequence):
            self._is_redacted |= SEALED in stored.payload
            self._state = self._aggregate.fold(self._state, self._aggregate.parse(stored))
            self.sequence = stored.sequence

    async def observe(self) -> Observed[S]:
        # The lease is read first. Otherwise an owner that ends just now would look killed.
        name = self._aggregate.lease_name(self._stream.aggregate_id)
        has_owner = await self._aggregate.leases(self._store).is_held(name)
        await (self.catch_up() if self.sequence else self.load())
        return Observed(self.state, has_owner)

    def require_originals(self) -> None:
        """Before going on with the work: a command with `[redacted]` in it must never be run."""
        if self._is_redacted and self._store.machine:
            raise Refused(
                f"{self._stream.aggregate_id} holds secrets, and this machine lacks their key.",
                "Keys stay in the home that made them (events.key). Go on there, or start anew.",
            )
        if self._is_redacted:
            raise Refused(
                f"{self._stream.aggregate_id} holds secrets, and the key to them is gone.",
                "Put events.key back beside events.db, or start anew.",
            )

    async def record(self, *events: E) -> None:
        """All of them or none."""
        # Shielded: an append that is cancelled may still commit, and we would not know of it.
        if events:
            await asyncio.shield(self._append(events))

    async def checkpoint(self) -> None:
        if self._is_redacted:
            return
        async with self._writing:
            # Not pydantic's own JSON, which refuses a file name that is not UTF-8.
            state = json.dumps(self.state.to_json())
            await self._store.save_checkpoint(self._stream, self.sequence, state)

    async def _append(self, events: tuple[E, ...]) -> None:
        async with self._writing:
            # Folded first, so that an event which could not be replayed is never stored.
            state = self._state
            for event in events:
                state = self._aggregate.fold(state, event)
            new = [NewEvent(event.TYPE, event.to_json()) for event in events]
            await self._store.append(self._stream, new, expected=self.sequence, lease=self._lease)
            self._state, self.sequence = state, self.sequence + len(events)
        self.on_change(self.state)
