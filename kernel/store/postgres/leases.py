"""Leases that all machines see: a row that its holder renews, by the server's clock.

The holder has the home's file lock too, and writes the row's token into that file. So on its own
machine a killed holder is known to be dead at once, and elsewhere once its row has run out.
"""

import asyncio
import os
import time
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from datetime import timedelta

from ...errors import OuroborosError
from ..leases import DEFAULT_TIMEOUT_SECONDS, FileLeases, InUse, Lease, LeaseLost
from .connection import Database

_RETRY_SECONDS = 0.2
_RENEWALS_IN_A_TERM = 6
_RELEASE_SECONDS = 5
# Nobody could renew while the server was down, so each term begins anew when it starts.
_ENDS_AT = "greatest(leases.renewed_at, pg_postmaster_start_time()) + leases.lasts"
_TAKE = f"""
    INSERT INTO ouroboros.leases VALUES (?, ?, ?, now(), ?)
    ON CONFLICT (name) DO UPDATE
    SET token = excluded.token, machine = excluded.machine, renewed_at = now(),
        lasts = excluded.lasts
    WHERE leases.token IN (excluded.token, ?) OR {_ENDS_AT} < now()
    RETURNING 1
"""
_HOLDER = f"""
    SELECT machine, ceil(extract(epoch FROM lasts)) FROM ouroboros.leases
    WHERE name = ? AND token != ? AND {_ENDS_AT} >= now()
"""
_RENEW = "UPDATE ouroboros.leases SET renewed_at = now() WHERE name = ? AND token = ? RETURNING 1"
_RELEASE = "DELETE FROM ouroboros.leases WHERE name = ? AND token = ?"


class SharedLeases:
    def __init__(self, database: Database, local: FileLeases, machine: str, seconds: int) -> None:
        self._database = database
        self._local = local
        self._machine = machine
        self._seconds = seconds

    @asynccontextmanager
    async def hold(
        self, name: str, timeout: float = DEFAULT_TIMEOUT_SECONDS, label: str = ""
    ) -> AsyncGenerator[Lease]:
        deadline = time.monotonic() + timeout
        async with self._local.hold(name, timeout, label) as local:
            lease = Lease(local.descriptors, name, os.urandom(16).hex())
            await self._take(lease, deadline, label or name)
            try:
                self._local.path_of(name).write_text(lease.token)
                async with self._renewing(lease):
                    yield lease
            finally:
                # If this fails, the row runs out.
                with suppress(OuroborosError, TimeoutError):
                    async with asyncio.timeout(_RELEASE_SECONDS):
                        await self._database.fetch(_RELEASE, (name, lease.token), waits=False)

    async def is_held(self, name: str) -> bool:
        # Read first: a holder that starts here in between has written another.
        of_the_dead = self._token_left_here(name)
        if await self._local.is_held(name):
            return True
        return bool(await self._database.fetch(_HOLDER, (name, of_the_dead)))

    async def _take(self, lease: Lease, deadline: float, label: str) -> None:
        of_the_dead, lasts = self._token_left_here(lease.name), timedelta(seconds=self._seconds)
        values = (lease.name, lease.token, self._machine, lasts, of_the_dead)
        while not await self._database.fetch(_TAKE, values):
            if time.monotonic() > deadline:
                for machine, seconds in await self._database.fetch(_HOLDER, (lease.name, "")):
                    hint = f"If that machine is gone, its lease runs out within {seconds} s."
                    raise InUse(label, f"a process on {machine}", hint)
            await asyncio.sleep(_RETRY_SECONDS)

    def _token_left_here(self, name: str) -> str:
        with suppress(OSError, ValueError):
            return self._local.path_of(name).read_text()
        return ""

    @asynccontextmanager
    async def _renewing(self, lease: Lease) -> AsyncGenerator[None]:
        """Cancels the holder's task if the lease goes to another, and raises LeaseLost in it."""
        holder = asyncio.current_task()
        assert holder

        async def renew() -> None:
            while await self._is_still_ours(lease):
                pass
            lease.is_lost = True
            holder.cancel()

        renewing = asyncio.create_task(renew())
        try:
            yield
        finally:
            is_lost = renewing.done() and not renewing.cancelled()
            renewing.cancel()
            if is_lost:
                holder.uncancel()
                raise LeaseLost(lease.name) from None

    async def _is_still_ours(self, lease: Lease) -> bool:
        """In an outage nobody can tell. Work goes on, but none of it can be recorded."""
        await asyncio.sleep(self._seconds / _RENEWALS_IN_A_TERM)
        with suppress(OuroborosError):
            return bool(await self._database.fetch(_RENEW, (lease.name, lease.token), waits=False))
        return True
