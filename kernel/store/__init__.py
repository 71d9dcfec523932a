"""The event store. All SQL lives in this package."""

from .events import Conflict, Event, EventStore, NewEvent, Stream, UnitOfWork, open_store
from .sealing import SEALED

__all__ = [
    "SEALED",
    "Conflict",
    "Event",
    "EventStore",
    "NewEvent",
    "Stream",
    "UnitOfWork",
    "open_store",
]
