"""What a store of events does, whichever database keeps them."""

from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, Protocol

from ..errors import OuroborosError
from .checkpoints import Checkpoint
from .leases import Lease, Leases

SHARED_KINDS = ("run", "signal", "placement")
"""All machines of a store see the same streams of these kinds. Of any other, each has its own.

Those hold paths, results and decisions that are true of one machine only.
"""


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
    """Its place among the events of all streams. No cursor: a lower one can commit later."""
    aggregate_type: str
    aggregate_id: str
    sequence: int
    event_type: str
    timestamp: str
    consensus_id: str | None
    payload: dict[str, Any]


class Conflict(OuroborosError):
    """A stream is not at the sequence that the writer expected: reload it and decide again."""

    def __init__(
        self, message: str = "Another process wrote to the same record first.", hint: str = ""
    ) -> None:
        super().__init__(message, hint)


class StoreFailure(OuroborosError):
    """The database cannot be read or written."""


class UnitOfWork:
    """Events, of any streams, that are committed together or not at all."""

    def __init__(self) -> None:
        self.events: list[tuple[Stream, int, NewEvent]] = []

    def append(self, stream: Stream, events: Iterable[NewEvent], *, expected: int) -> None:
        """`expected` is the stream's last sequence as the writer knows it: 0 for a new stream."""
        self.events += [(stream, *each) for each in enumerate(events, start=expected + 1)]


class EventStore(Protocol):
    """`tests/kernel/test_store_contract.py` holds every store to this."""

    machine: str | None
    """The name by which a shared store knows this home. None if the store is not shared."""
    leases: Leases
    """For streams of the shared kinds."""
    local_leases: Leases

    async def append(
        self,
        stream: Stream,
        events: Iterable[NewEvent],
        *,
        expected: int,
        lease: Lease | None = None,
    ) -> None:
        """Once this returns, the events survive a crash.

        Raises Conflict on a lost race, and LeaseLost if `lease` has gone to another.
        """
        ...

    async def append_after_last(
        self, stream: Stream, make_events: Callable[[StoredEvent | None], Sequence[NewEvent]]
    ) -> int:
        """For a stream that any process may write. Returns the stream's new last sequence.

        `make_events` is given the stream's last event, and is called again after a lost race.
        """
        ...

    def unit_of_work(self) -> AbstractAsyncContextManager[UnitOfWork]: ...

    async def replay(self, stream: Stream, *, after: int = 0) -> list[StoredEvent]:
        """A stream's events in order, from the one following sequence `after`."""
        ...

    def scan(
        self, stream: Stream, *, after: int = 0, newest_first: bool = False
    ) -> AsyncGenerator[StoredEvent]:
        """A stream as it is now, with only a page of it in memory at a time."""
        ...

    async def last(self, stream: Stream) -> StoredEvent | None: ...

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
        """Events across streams, in the order in which they were written."""
        ...

    async def ids(self, first_event_type: str) -> list[str]:
        """The aggregates that began with this type of event, newest first."""
        ...

    async def save_checkpoint(self, stream: Stream, sequence: int, state: str) -> None: ...

    async def checkpoints(self, stream: Stream) -> list[Checkpoint]:
        """The intact ones, oldest first. With none, the caller replays from the start."""
        ...

    async def machines(self) -> list[str]:
        """Those that have streams of their own in a shared store."""
        ...

    def seen_from(self, machine: str) -> "EventStore":
        """For reading the streams of one of `machines`."""
        ...

    async def verify(self) -> str:
        """Says what the store is. Raises StoreFailure if it is damaged."""
        ...
