"""The event store. All SQL lives in this package."""

from .events import (
    Conflict,
    EventStore,
    NewEvent,
    StoredEvent,
    StoreFailure,
    Stream,
    UnitOfWork,
    open_store,
)
from .sealing import SEALED

__all__ = [
    "SEALED",
    "Conflict",
    "EventStore",
    "NewEvent",
    "StoreFailure",
    "StoredEvent",
    "Stream",
    "UnitOfWork",
    "open_store",
]
