"""The state and the events that every session has, and how one is found and resumed."""

import hashlib
import re
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import TypeVar

from pydantic import Field

from ...kernel.context import Context
from ...kernel.errors import BadInput
from ...kernel.frozen import Frozen, StoredFlags
from ...kernel.runtimes.usage import Usage
from ...kernel.settings import Settings, Value
from ...kernel.store import EventStore
from ...kernel.store.aggregates import Aggregate, Event, Journal
from ...kernel.store.ids import resolve_id
from ...kernel.workspace.history import ids_in_project


class Session(Frozen):
    id: str
    created_at: str
    flags: StoredFlags
    """Settings that were given as flags. They hold until a later call gives others."""
    usage: Usage = Usage()
    """Of its own calls to the model."""

    def settings(self, context: Context) -> Settings:
        return context.settings.with_flags(**self.flags)


class SessionStarted(Event):
    """Each kind of session has a subclass, of the type `KIND.started`."""

    id: str
    created_at: str = Field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    flags: dict[str, Value]


class FlagsChanged(Event):
    """Each kind of session has a subclass, of the type `KIND.resumed`."""

    flags: dict[str, Value]


class ModelAsked(Event):
    TYPE = "model.called"

    usage: Usage


S = TypeVar("S", bound=Session)
E = TypeVar("E", bound=Event)


def fold_common(session: S, event: FlagsChanged | ModelAsked) -> S:
    match event:
        case FlagsChanged():
            return session.but(flags=session.flags | event.flags)
        case ModelAsked():
            return session.but(usage=session.usage + event.usage)


class SessionAggregate(Aggregate[S, E]):
    def __init__(
        self,
        kind: str,
        state: type[S],
        events: Iterable[type[E]],
        fold: Callable[[S | None, E], S],
        *,
        flags_changed: Callable[..., E],
        noun: str = "",
        hint: str = "",
    ) -> None:
        """`noun` and `hint` go into the error for an id that names no session."""
        super().__init__(kind, state, events, fold)
        self._flags_changed = flags_changed
        self._noun = noun or kind
        self._hint = hint

    def lease_name(self, id: str) -> str:
        """Hashed, because the caller may have chosen the id, and a lease may be a file."""
        return f"{self.kind}_{hashlib.sha256(id.encode()).hexdigest()[:16]}"

    async def resolve(self, context: Context, given: str) -> str:
        """The id that the user means. `latest` is this project's newest."""
        ids = await self.ids(context.store)
        if given != "latest" or not ids:
            return resolve_id(given, ids, self._noun, self._hint)
        if latest := await anext(ids_in_project(context.store, self.kind, context.cwd), None):
            return latest
        hint = f"Change into the project's folder, or give an id. The newest elsewhere is {ids[0]}."
        raise BadInput(f"There is no {self._noun} yet in {context.cwd}.", hint)

    @asynccontextmanager
    async def resume(
        self, store: EventStore, id: str, flags: Mapping[str, Value] | None = None
    ) -> AsyncGenerator[Journal[S, E]]:
        """Own the session in order to go on with it, and record the flags that are new."""
        async with self.own(store, id) as journal:
            journal.require_originals()
            if flags and not flags.items() <= journal.state.flags.items():
                await journal.record(self._flags_changed(flags=flags))
            yield journal


def checked_id(given: str, what: str) -> str:
    """An id that the caller chose. It must be safe in the commands that we print for pasting."""
    if not re.fullmatch(r"\w[\w.:-]{0,99}", given) or given == "latest":
        raise BadInput(f"{what} is 1 to 100 letters, digits, `_`, `.`, `:` and `-`, not `latest`.")
    return given
