"""One aggregate's state, kept in step with its events. Only its owner records."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from ..errors import Refused
from ..frozen import Frozen
from . import SEALED, EventStore, NewEvent, Stream

S = TypeVar("S", bound=Frozen)
Payload = Mapping[str, Any]


class UnknownEvent(Refused):
    """For a fold to raise: going on without the event would misread the history."""

    def __init__(self, aggregate_id: str, event_type: str) -> None:
        super().__init__(
            f"{aggregate_id} holds an event from a newer release (`{event_type}`).",
            "Upgrade Ouroboros; nothing was changed.",
        )


class Journal(Generic[S]):
    def __init__(
        self, store: EventStore, stream: Stream, fold: Callable[[S | None, str, Payload], S]
    ) -> None:
        self._store = store
        self._stream = stream
        self._fold = fold
        self._sequence = 0
        self._state: S | None = None
        self._writing = asyncio.Lock()
        self._is_redacted = False
        self.on_change: Callable[[S], None] = lambda _: None

    async def load(self, shape: type[S]) -> None:
        """From the newest checkpoint that is intact and still fits `shape`, else from the start."""
        for checkpoint in reversed(await self._store.checkpoints(self._stream)):
            if SEALED in (state := json.loads(checkpoint.state)):
                continue
            with suppress(ValidationError):
                self._state = shape.model_validate(state)
                self._sequence = checkpoint.sequence
                break
        await self.catch_up()

    async def catch_up(self) -> None:
        """For an onlooker: take in what the owner has recorded since."""
        for event in await self._store.replay(self._stream, after=self._sequence):
            self._is_redacted |= event.payload.pop(SEALED, None) is not None
            self._state = self._fold(self._state, event.event_type, event.payload)
            self._sequence = event.sequence

    def require_originals(self) -> None:
        """Before going on with the work: a command with `[redacted]` in it must never be run."""
        if self._is_redacted:
            raise Refused(
                f"{self._stream.aggregate_id} holds secrets, and the key to them is gone.",
                "Put events.key back beside events.db, or start anew.",
            )

    @property
    def state(self) -> S:
        assert self._state is not None, "nothing has been recorded yet"
        return self._state

    async def record(self, event_type: str, **payload: Any) -> None:
        # Shielded: an append that is cancelled may still commit, and we would not know of it.
        await asyncio.shield(self._append(NewEvent(event_type, to_jsonable_python(payload))))

    async def checkpoint(self) -> None:
        if self._is_redacted:
            return
        async with self._writing:
            # Not pydantic's own JSON, which refuses a file name that is not UTF-8.
            state = json.dumps(self.state.to_json())
            await self._store.save_checkpoint(self._stream, self._sequence, state)

    async def _append(self, event: NewEvent) -> None:
        async with self._writing:
            # Folded first, so that an event which could not be replayed is never stored.
            state = self._fold(self._state, event.event_type, event.payload)
            await self._store.append(self._stream, [event], expected=self._sequence)
            self._state, self._sequence = state, self._sequence + 1
        self.on_change(state)
