"""Keeps commands that run at once, in any of the user's runs, off each other's local ports.

Port N is byte N of one lock file. A check claims a port for itself, and agents share theirs. The
sandbox refuses a port that cannot be claimed, so its holder never notices the other command.

No agent is refused a connection, which may be to its model. It marks byte PORTS + N instead, so
that a check which failed while they shared a service can be run again.
"""

import asyncio
import fcntl
import struct
import sys
from collections.abc import Collection
from contextlib import ExitStack
from pathlib import Path

PORTS = 65536
_DNS = 53
# From here on Linux hands out ports by itself, to servers that ask for any free one.
_FIRST_EPHEMERAL = 32768
_FLOCK = struct.Struct("hhqqi4x")
_POLL_SECONDS = 0.05


class Ports(ExitStack):
    """The claims of one command. Leaving the `with` block releases them."""

    def __init__(self, lock_file: Path, *, is_check: bool) -> None:
        super().__init__()
        self._file = self.enter_context(lock_file.open("a+"))
        self._is_check = is_check
        self._loop = asyncio.get_running_loop()
        self._services: set[int] = set()
        self.refused: set[int] = set()
        self.shared: set[int] = set()
        """The services that an agent was seen to use too."""
        self.clashed = asyncio.Event()

    def may_bind(self, port: int) -> bool:
        """The sandbox calls this and `may_connect` from a thread of its own."""
        return port == 0 or self._claim(port, 1) or self._refuse(port)

    def may_connect(self, port: int) -> bool:
        """A check also claims a service that it uses, since two suites can clash in a database."""
        if port == _DNS:
            return True
        if not self._is_check:
            return self._claim(PORTS + port, 1)
        self._services.add(port)
        self.shared.update(self._used_by_agents([port]))
        is_free = self._claim(port, 1) if port < _FIRST_EPHEMERAL else self._is_unclaimed(port)
        return is_free or self._refuse(port)

    async def wait_for(self, ports: Collection[int]) -> None:
        """Claims all or none, so that two who wait cannot hold each other up."""
        while self._used_by_agents(ports) or not all(self._claim(port, 1) for port in ports):
            self._lock(fcntl.F_UNLCK, 0, PORTS)
            await asyncio.sleep(_POLL_SECONDS)

    async def wait_for_all(self) -> None:
        while not self._claim(0, PORTS):
            await asyncio.sleep(_POLL_SECONDS)

    async def watch_for_agents(self) -> None:
        while True:
            self.shared.update(self._used_by_agents(self._services.copy()))
            await asyncio.sleep(_POLL_SECONDS)

    def _used_by_agents(self, ports: Collection[int]) -> set[int]:
        return {port for port in ports if not self._is_unclaimed(PORTS + port)}

    def _refuse(self, port: int) -> bool:
        self.refused.add(port)
        self._loop.call_soon_threadsafe(self.clashed.set)
        return False

    def _claim(self, first: int, count: int) -> bool:
        try:
            self._lock(fcntl.F_WRLCK if self._is_check else fcntl.F_RDLCK, first, count)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def _lock(self, kind: int, first: int, count: int) -> None:
        if sys.platform == "linux":
            # This kind of lock belongs to the open file, so it holds within one process too.
            fcntl.fcntl(self._file, fcntl.F_OFD_SETLK, _FLOCK.pack(kind, 0, first, count, 0))
        elif kind == fcntl.F_UNLCK or count == PORTS:
            whole = fcntl.LOCK_UN if kind == fcntl.F_UNLCK else fcntl.LOCK_EX | fcntl.LOCK_NB
            fcntl.flock(self._file, whole)

    def _is_unclaimed(self, port: int) -> bool:
        assert sys.platform == "linux"
        asked = _FLOCK.pack(fcntl.F_WRLCK, 0, port, 1, 0)
        return _FLOCK.unpack(fcntl.fcntl(self._file, fcntl.F_OFD_GETLK, asked))[0] == fcntl.F_UNLCK
