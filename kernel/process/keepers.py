"""Starts a child under a keeper, and hears of its end. `keeper.py` describes the exchange."""

import asyncio
import atexit
import errno
import marshal
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .children import Command, signal_group

# Python would compile a script anew each time. A module's bytecode is cached.
_START = "import sys; sys.path.append(sys.argv[1]); import keeper; keeper.serve()"
_SERVER = (sys.executable, "-I", "-S", "-c", _START, str(Path(__file__).parent))


class _Server:
    """The process that forks keepers. They inherit its command line, which ends in `label`."""

    def __init__(self, label: str) -> None:
        self._socket, its_end = socket.socketpair()
        with its_end:
            self._process = subprocess.Popen(
                [*_SERVER, label],
                # Nothing of a child's, which could load code into it before that is confined.
                cwd="/",
                # Some builds of Python find their own library by this variable.
                env={name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ},
                stdin=its_end.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        atexit.register(self.close)

    def take(self, descriptors: Sequence[int]) -> bool:
        """False if it has been killed. macOS drops a socket that we close before it answers."""
        with suppress(ConnectionError):
            socket.send_fds(self._socket, [b"!"], descriptors)
            return bool(self._socket.recv(1))
        return False

    def close(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()


_servers: dict[str, _Server] = {}
_one_at_a_time = threading.Lock()


def start_server_early(label: str = "") -> None:
    """It then boots while we prepare the child. A failure is reported when that is started."""
    with _one_at_a_time, suppress(OSError):
        if label not in _servers:
            _servers[label] = _Server(label)


def _fork_keeper(label: str, descriptors: Sequence[int]) -> None:
    with _one_at_a_time:
        if label in _servers:
            if _servers[label].take(descriptors):
                return
            _servers.pop(label).close()
        _servers[label] = _Server(label)
        if not _servers[label].take(descriptors):
            raise OSError(errno.EIO, "the keepers' server ended as it started")


class KeptChild:
    """It has exited only once all of its descendants have."""

    def __init__(self, command: Command, timeout: float, is_script: bool, label: str) -> None:
        self._loop = asyncio.get_running_loop()
        self.exited: asyncio.Future[int] = self._loop.create_future()
        self.was_late = False
        self._answered = asyncio.Event()
        self._said = b""
        self._request = _request(command, timeout, is_script)
        self._lifeline, keepers_end = socket.socketpair()
        with keepers_end:
            try:
                _fork_keeper(label, [keepers_end.fileno(), *command.descriptors.values()])
            except OSError:
                self._lifeline.close()
                raise
        self._lifeline.setblocking(False)
        self._loop.add_reader(self._lifeline.fileno(), self._listen)

    async def pid(self) -> int:
        """Raises OSError if it cannot start."""
        await self._loop.sock_sendall(self._lifeline, self._request)
        await self._answered.wait()
        answers = self._answers()
        if "pid" not in answers:
            raise OSError(int(answers.get("errno", errno.EINVAL)), "")
        return int(answers["pid"])

    def end(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self._loop.remove_reader(self._lifeline.fileno())
        self._lifeline.close()

    def _listen(self) -> None:
        data = b""
        with suppress(ConnectionError):
            data = self._lifeline.recv(64)
        self._said += data
        self._answered.set()
        if data:
            return
        self._loop.remove_reader(self._lifeline.fileno())
        answers = self._answers()
        if "pid" in answers and "exit" not in answers:
            # The keeper was killed before it could end the child.
            signal_group(int(answers["pid"]), signal.SIGKILL)
        self.was_late = "late" in answers
        self.exited.set_result(int(answers.get("exit", 128 + signal.SIGKILL)))

    def _answers(self) -> dict[str, str]:
        lines = (line.partition(" ") for line in self._said.decode().splitlines())
        return {word: number for word, _, number in lines}


def _request(command: Command, timeout: float, is_script: bool) -> bytes:
    """In bytes, since the keeper does not share our locale."""
    executable, cwd = os.fsencode(command.executable), os.fsencode(command.cwd.absolute())
    argv = [os.fsencode(word) for word in command.argv]
    env = {os.fsencode(name): os.fsencode(value) for name, value in command.env.items()}
    numbers = list(command.descriptors)
    return marshal.dumps((executable, argv, cwd, env, numbers, timeout, is_script))
