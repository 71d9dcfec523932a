"""The event store. All SQL lives in this package."""

from .events import (
    Conflict,
    EventStore,
    NewEvent,
    StoredEvent,
    StoreFailure,
    Stream,
    UnitOfWork,
)
from .opening import open_chosen_store
from .sealing import SEALED
from .sqlite import open_store

__all__ = [
    "SEALED",
    "Conflict",
    "EventStore",
    "NewEvent",
    "StoreFailure",
    "StoredEvent",
    "Stream",
    "UnitOfWork",
    "open_chosen_store",
    "open_store",
]
