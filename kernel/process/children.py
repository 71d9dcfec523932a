"""What to start, and a child that is started without a keeper."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Command(NamedTuple):
    executable: str
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    descriptors: Mapping[int, int]
    """Ours, by the number that each has in the child. From 3 on, both are the same."""


class DirectChild:
    """Not asyncio's subprocess, which costs as much again as a call of git does."""

    was_late = False

    def __init__(self, command: Command, shares_terminal: bool = False) -> None:
        self._shares_terminal = shares_terminal
        self._loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = self._loop.create_future()
        self._process = subprocess.Popen(
            [command.executable, *command.argv[1:]],
            cwd=command.cwd,
            env=command.env,
            stdin=command.descriptors[0],
            stdout=command.descriptors[1],
            stderr=command.descriptors[2],
            pass_fds=[number for number in command.descriptors if number > 2],
            start_new_session=not shares_terminal,
        )
        self._pidfd = _open_pidfd(self._process.pid)
        if self._pidfd is None:
            threading.Thread(target=self._wait_in_thread, daemon=True).start()
        else:
            self._loop.add_reader(self._pidfd, self._collect)

    async def pid(self) -> int:
        return self._process.pid

    def end(self) -> None:
        if self._process.returncode is not None:
            return
        if self._shares_terminal:
            os.kill(self._process.pid, signal.SIGTERM)
        else:
            signal_group(self._process.pid, signal.SIGTERM)

    def close(self) -> None:
        if self._pidfd is not None:
            self._loop.remove_reader(self._pidfd)
            os.close(self._pidfd)
            self._pidfd = None

    def _wait_in_thread(self) -> None:
        self._process.wait()
        with suppress(RuntimeError):  # The loop has been closed.
            self._loop.call_soon_threadsafe(self._collect)

    def _collect(self) -> None:
        self.close()
        code = self._process.wait()
        self.exited.set_result(code if code >= 0 else 128 - code)


def _open_pidfd(pid: int) -> int | None:
    """It becomes readable at the exit. Not every Linux, or build of Python, has them."""
    if sys.platform == "linux":
        with suppress(AttributeError, OSError):
            return os.pidfd_open(pid)
    return None


def signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)
