"""Capabilities `state`, `ledger` and `provenance`: what a plugin keeps, under its own name."""

import json
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from ...kernel.errors import OuroborosError
from ...kernel.files import locked, write_atomically
from ...kernel.home import MARKER
from ...kernel.store import NewEvent, Stream
from ...plugins.installed import log_owner, state_file
from ...plugins.sdk.ouroboros_plugin import EVENTS_PER_PAGE, Object, encode, with_value
from .session import CallSession

STATE_FORMAT = f"{MARKER}/1"


class State:
    """A file rather than events, so that a value that was replaced takes up no room."""

    def __init__(self, session: CallSession) -> None:
        self._path = state_file(session.context.home, session.plugin)

    async def get(self, key: str) -> Object:
        values = self._read()
        return {"found": True, "value": values[key]} if key in values else {"found": False}

    async def keys(self) -> Object:
        return {"keys": sorted(self._read())}

    async def set(self, key: str, value: Any) -> Object:
        with self._turn():
            self._write(with_value(self._read(), key, value))
        return {}

    async def delete(self, key: str) -> Object:
        with self._turn():
            values = self._read()
            if found := key in values:
                del values[key]
                self._write(values)
        return {"found": found}

    def _turn(self) -> AbstractContextManager[object]:
        return locked(self._path.with_suffix(".lock"))

    def _read(self) -> Object:
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["format"] == STATE_FORMAT:
                return dict(stored["values"])
            problem = "was written by a newer release"
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError):
            problem = "is damaged"
        raise OuroborosError(f"{self._path} {problem}.", "It was not changed.")

    def _write(self, values: Object) -> None:
        write_atomically(self._path, encode({"format": STATE_FORMAT, "values": values}))


class _PluginLog:
    """The plugin's own type is part of the payload: it cannot forge an event of the kernel's."""

    name: ClassVar[str]

    def __init__(self, session: CallSession) -> None:
        self._store = session.context.store
        self._stream = Stream(
            f"plugin_{self.name}", log_owner(session.context.home, session.plugin)
        )

    async def append(self, type: str, data: Object | None = None) -> Object:
        event = NewEvent(f"{self.name}.appended", {"type": type, "data": data or {}})
        return {"sequence": await self._store.append_after_last(self._stream, lambda _: [event])}

    async def read(self, after: int = 0) -> Object:
        # Sequences have no gaps, so `after` is also the number of events to skip.
        events = await self._store.query(
            aggregate_type=self._stream.aggregate_type,
            aggregate_id=self._stream.aggregate_id,
            offset=after,
            limit=EVENTS_PER_PAGE,
        )
        stamped = ({"sequence": e.sequence, "timestamp": e.timestamp} | e.payload for e in events)
        return {"events": list(stamped)}


class Ledger(_PluginLog):
    name = "ledger"


class Provenance(_PluginLog):
    name = "provenance"
