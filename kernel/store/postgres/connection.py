"""One connection to PostgreSQL, which is made again when it is lost."""

import asyncio
import os
import socket
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ...store_url import StoreUrl
from ...text import one_line
from ..events import Conflict, StoreFailure
from .schema import prepare

# A server that is frozen, or behind a proxy that is, keeps its connections open.
ANSWER_SECONDS = 60
_RETRY_SECONDS = 0.5
_DEFAULTS = {
    "application_name": "ouroboros",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_RACES = (psycopg.errors.DeadlockDetected, psycopg.errors.SerializationFailure)


class _Lost(Exception):
    """The statement may or may not have been committed."""


class Database:
    """Each statement is a transaction, and must be safe to send twice."""

    def __init__(self, url: StoreUrl, patience: float, tell: Callable[[str], None]) -> None:
        self.url = url
        self._patience = patience
        self._tell = tell
        self._opener = asyncio.current_task()
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._turn = asyncio.Lock()
        self._pending: set[asyncio.Task[list[Any]]] = set()
        self._gives_up_at: float | None = None
        """Set during an outage."""

    async def fetch(
        self, sql: str, values: Sequence[object] = (), *, waits: bool = True
    ) -> list[Any]:
        """With `waits`, an outage is waited out, as long as nobody has pressed Ctrl-C."""
        while True:
            try:
                return await self._in_own_task(sql, values)
            except _Lost as lost:
                if not (waits and self._goes_on_waiting(lost)):
                    raise self.failure(lost) from None
            await asyncio.sleep(_RETRY_SECONDS)

    async def close(self) -> None:
        self._cut()
        for task in self._pending:
            task.cancel()
        await asyncio.gather(*self._pending, return_exceptions=True)
        if self._connection:
            await self._connection.close()

    def failure(self, cause: object) -> StoreFailure:
        return StoreFailure(
            f"Cannot use the event store {self.url.shown}: {_brief(cause)}.",
            "Check the server, and the setting `store`. A run that stops here can be resumed.",
        )

    def _goes_on_waiting(self, cause: object) -> bool:
        now = time.monotonic()
        if self._gives_up_at is None:
            self._gives_up_at = now + self._patience
            self._tell(
                f"Lost the event store {self.url.shown}: {_brief(cause)}. "
                f"Trying again for up to {self._patience:g} s."
            )
        if self._opener and self._opener.cancelling():
            self._gives_up_at = now
        return now < self._gives_up_at

    async def _in_own_task(self, sql: str, values: Sequence[object]) -> list[Any]:
        """A caller that is cancelled then waits for no server, and leaves the connection usable."""
        task = asyncio.create_task(self._execute(sql, values))
        self._pending.add(task)
        task.add_done_callback(self._forget)
        await asyncio.wait([task])
        return task.result()

    def _forget(self, task: asyncio.Task[list[Any]]) -> None:
        self._pending.discard(task)
        if not task.cancelled():
            task.exception()  # Or asyncio would log the error of a caller that has gone.

    async def _execute(self, sql: str, values: Sequence[object]) -> list[Any]:
        async with self._turn:
            deadline = asyncio.get_running_loop().call_later(ANSWER_SECONDS, self._cut)
            try:
                connection = await self._connected()
                cursor = await connection.execute(sql.replace("?", "%s").encode(), values)
                rows = await cursor.fetchall() if cursor.description is not None else []
            except psycopg.IntegrityError:
                raise Conflict from None
            except psycopg.Error as error:
                is_gone = self._connection is None or self._connection.closed
                if is_gone or isinstance(error, _RACES):
                    raise _Lost(error) from None
                raise self.failure(error) from None
            finally:
                deadline.cancel()
        if self._gives_up_at is not None:
            self._gives_up_at = None
            self._tell("The event store is back.")
        return rows

    async def _connected(self) -> psycopg.AsyncConnection[Any]:
        if self._connection and not self._connection.closed:
            return self._connection
        self._connection = None
        given: dict[str, Any] = _DEFAULTS | conninfo_to_dict(self.url.shown) | self.url.secrets
        given["client_encoding"] = "utf8"
        # No prepared statements, which a pooler in front of the server may not keep.
        self._connection = connection = await psycopg.AsyncConnection[Any].connect(
            autocommit=True, prepare_threshold=None, **given
        )
        try:
            await connection.execute(
                "SELECT set_config('synchronous_commit', 'on', false)"
                " WHERE current_setting('synchronous_commit') = 'off'"
            )
            await prepare(connection, self.url.shown)
        except BaseException:
            await connection.close()
            raise
        return connection

    def _cut(self) -> None:
        """Whatever waits on the connection fails at once."""
        if self._pending and self._connection and not self._connection.closed:
            with suppress(OSError), socket.socket(fileno=os.dup(self._connection.fileno())) as end:
                end.shutdown(socket.SHUT_RDWR)


def _brief(cause: object) -> str:
    """libpq adds lines of advice, and one for each address that it tried."""
    return one_line(str(cause).strip().partition("\n")[0], 300).removesuffix(".")
