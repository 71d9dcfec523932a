"""Runs a child under a deadline and an output limit, and leaves none of its descendants behind."""

import asyncio
import errno
import marshal
import os
import signal
import socket
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Literal, NamedTuple, TypedDict, cast

from ..errors import OuroborosError

OUTPUT_LIMIT = 256 * 1024 * 1024
# After the exit, how long a pipe may stay open in a process that is not ours to end.
DRAIN_SECONDS = 2
_REPLY_BYTES = 16
# Python would compile a script anew each time. A module's bytecode is cached.
_START_KEEPER = "import sys; sys.path.append(sys.argv[1]); import keeper; keeper.main(sys.argv[2])"
_KEEPER = (sys.executable, "-I", "-S", "-c", _START_KEEPER, str(Path(__file__).parent))

# Git sets these inside its hooks. Passed on, they would aim a child's git at the user's repository.
_GIT_LOCATION = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_COMMON_DIR",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GIT_NAMESPACE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_PREFIX",
        "GIT_WORK_TREE",
    }
)

Ending = Literal["exited", "timed_out", "flooded"]
Sink = Callable[[bytes], object]
Input = bytes | Callable[[asyncio.WriteTransport], object]


class RunOptions(TypedDict, total=False):
    """Those of `run` that a sandbox passes on to it."""

    stdin: Input | None
    on_stdout: Sink | None
    on_stderr: Sink | None
    merge_stderr: bool
    output_limit: int | None
    on_start: Callable[[int], object] | None
    label: str


class CannotStart(OuroborosError):
    def __init__(self, executable: str, number: int) -> None:
        self.not_found = number == errno.ENOENT
        reason = "not found" if self.not_found else os.strerror(number).lower()
        super().__init__(f"Cannot start `{executable}`: {reason}.")


class Finished(NamedTuple):
    ending: Ending
    exit_code: int
    """128 + N for a child that signal N ended."""
    stdout: bytes
    stderr: bytes

    @property
    def succeeded(self) -> bool:
        return self.ending == "exited" and self.exit_code == 0


def inherited_environment(without: Collection[str] = ()) -> dict[str, str]:
    """The user's environment, for children that act with the user's own rights."""
    dropped = {*_GIT_LOCATION, "PWD", "OLDPWD", *without}
    return {name: value for name, value in os.environ.items() if name not in dropped}


def find_executable(name: str, search_path: str | None = None) -> str | None:
    """Look on PATH, skipping its relative entries: those would let a project pick the program."""
    import shutil  # It loads three compression libraries, and a plugin call has no use for it.

    folders = (search_path or os.environ.get("PATH") or os.defpath).split(os.pathsep)
    return shutil.which(name, path=os.pathsep.join(filter(os.path.isabs, folders)))


async def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    stdin: Input | None = b"",
    on_stdout: Sink | None = None,
    on_stderr: Sink | None = None,
    merge_stderr: bool = False,
    output_limit: int | None = OUTPUT_LIMIT,
    pass_fds: Sequence[int] = (),
    childless: bool = False,
    is_script: bool = False,
    on_start: Callable[[int], object] | None = None,
    label: str = "",
) -> Finished:
    """Run `argv` to its end. Cancelling the call ends the child and its descendants.

    `stdin` is written and closed, or is a function that is given the open pipe; None hands over
    our own. Output that has no sink is collected into the result. `childless` is for a quick tool
    of our choosing that starts nothing itself (git's plumbing): it saves the keeper's start-up.
    With `is_script`, `argv[0]` is a Python file of ours that imports only the standard library.
    A fork of the keeper calls its `main` with the other arguments, in a session of its own.
    `on_start` is given the child's id. `label` ends the keeper's command line, for the child's
    descendants to find.
    """
    executable = argv[0] if "/" in argv[0] else find_executable(argv[0], env.get("PATH"))
    if executable is None:
        raise CannotStart(argv[0], errno.ENOENT)
    loop = asyncio.get_running_loop()
    output = _Output(on_stdout, on_stderr, output_limit)
    lifeline, keepers_end = socket.socketpair()
    lifeline.setblocking(False)
    keeper = [*_KEEPER, str(keepers_end.fileno()), label]
    with lifeline:
        try:
            with keepers_end:
                transport, _ = await loop.subprocess_exec(
                    lambda: output,
                    *([executable, *argv[1:]] if childless else keeper),
                    cwd=cwd,
                    env=env,
                    stdin=None if stdin is None else PIPE,
                    stderr=STDOUT if merge_stderr else PIPE,
                    pass_fds=pass_fds if childless else (*pass_fds, keepers_end.fileno()),
                    start_new_session=True,
                )
        except OSError as error:
            raise CannotStart(argv[0], error.errno or errno.EIO) from error
        child = transport.get_pid() if childless else None
        try:
            if child is None:
                request = executable, list(argv), dict(env), timeout, is_script
                child = await _start_under_keeper(lifeline, marshal.dumps(request), argv[0])
            if on_start:
                on_start(child)
            _feed(transport, stdin)
            await asyncio.wait([output.stopped], timeout=timeout)
            output.stop("timed_out")
            ending = "timed_out" if _keeper_saw_deadline(lifeline) else output.stopped.result()
        finally:
            lifeline.close()
            await _end(transport, output, child, childless)
    exit_code = transport.get_returncode() or 0
    return Finished(
        ending,
        exit_code if exit_code >= 0 else 128 - exit_code,
        bytes(output.stdout),
        bytes(output.stderr),
    )


class _Output(asyncio.SubprocessProtocol):
    """Hands a child's output to the sinks, and notes the first reason to stop waiting."""

    def __init__(self, on_stdout: Sink | None, on_stderr: Sink | None, limit: int | None) -> None:
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.stopped: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self.sink_error: Exception | None = None
        self._sinks = {1: on_stdout or self.stdout.extend, 2: on_stderr or self.stderr.extend}
        self._room = float("inf") if limit is None else limit

    def stop(self, ending: Ending) -> None:
        if not self.stopped.done():
            self.stopped.set_result(ending)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._room -= len(data)
        if self._room < 0:
            self.stop("flooded")
        elif self.sink_error is None:
            try:
                self._sinks[fd](data)
            except Exception as error:
                # The event loop would only log it. It belongs to whoever called `run`.
                self.sink_error = error
                self.stop("exited")

    def process_exited(self) -> None:
        self.exited.set()
        self.stop("exited")

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


async def _start_under_keeper(lifeline: socket.socket, request: bytes, name: str) -> int:
    loop = asyncio.get_running_loop()
    await loop.sock_sendall(lifeline, request)
    kind, _, number = (await loop.sock_recv(lifeline, _REPLY_BYTES)).partition(b" ")
    if kind != b"pid":
        raise CannotStart(name, int(number or errno.EINVAL))
    return int(number)


def _keeper_saw_deadline(lifeline: socket.socket) -> bool:
    try:
        return lifeline.recv(_REPLY_BYTES) == b"late\n"
    except (BlockingIOError, ConnectionError):
        return False


def _feed(transport: asyncio.SubprocessTransport, stdin: Input | None) -> None:
    pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
    if callable(stdin):
        stdin(pipe)
    elif stdin is not None and not pipe.is_closing():
        pipe.write(stdin)
        pipe.close()


async def _end(
    transport: asyncio.SubprocessTransport, output: _Output, child: int | None, childless: bool
) -> None:
    """Wait for the end that the closed lifeline brings about, and for the last of the output."""
    if childless and not output.exited.is_set():
        _signal_group(child, signal.SIGTERM)
    await output.exited.wait()
    if not childless and (transport.get_returncode() or 0) < 0:
        # The keeper was killed before it could end the child.
        _signal_group(child, signal.SIGKILL)
    with suppress(TimeoutError):
        async with asyncio.timeout(DRAIN_SECONDS):
            await output.drained.wait()
    transport.close()
    if output.sink_error is not None:
        raise output.sink_error


def _signal_group(leader: int | None, number: int) -> None:
    if leader is not None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, number)
