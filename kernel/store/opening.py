"""Opens the store that the settings choose."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING

from ..errors import Refused
from ..home import Home
from ..settings import Settings
from .events import EventStore
from .sqlite import open_store

if TYPE_CHECKING:
    from .postgres import PostgresStore

Tell = Callable[[str], None]


def open_chosen_store(
    home: Home, settings: Settings, tell: Tell = lambda _: None
) -> AbstractAsyncContextManager[EventStore]:
    """`tell` hears of an outage that is being waited out."""
    return open_shared_store(home, settings, tell) if settings.store else open_store(home.events)


def open_shared_store(
    home: Home, settings: Settings, tell: Tell
) -> "AbstractAsyncContextManager[PostgresStore]":
    try:
        from .postgres import open_postgres
    except ImportError as error:
        raise Refused(
            f"A store in PostgreSQL needs a package that cannot be loaded ({error}).",
            'Install it: pip install "ouroboros-os[postgres]"',
        ) from None
    return open_postgres(home, settings, tell)
