"""Starts one program through the launcher, and supervises it while it runs."""

import asyncio
import errno
import marshal
import os
import socket
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Unpack

from ...kernel import process
from ...kernel.home import Home
from ...kernel.text import one_line
from .policy import CannotEnforce, Rules

_LAUNCHER = str(Path(__file__).with_name("launcher.py"))


class Program(NamedTuple):
    executable: str
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]


def locate_program(name: str, env: Mapping[str, str]) -> str:
    executable = name if "/" in name else process.find_executable(name, env.get("PATH"))
    if executable is None:
        raise process.CannotStart(name, errno.ENOENT)
    return executable


async def launch(
    rules: Rules,
    program: Program,
    *,
    home: Home,
    any_host: bool,
    timeout: float,
    pass_fds: Sequence[int] = (),
    **options: Unpack[process.RunOptions],
) -> process.Finished:
    request = {
        "confinement": rules.arguments,
        "canary": (os.fsencode(_canary_file(home)), any_host),
        **_as_bytes(program),
    }
    with ExitStack() as resources:
        channel, launchers_end = map(resources.enter_context, socket.socketpair())
        briefing = asyncio.create_task(
            _brief_launcher(channel, marshal.dumps(request), rules, resources)
        )
        try:
            finished = await process.run(
                [_LAUNCHER, str(launchers_end.fileno())],
                is_script=True,
                cwd=Path("/"),
                env={},
                timeout=timeout,
                pass_fds=(*pass_fds, *rules.descriptors, launchers_end.fileno()),
                **options,
            )
        finally:
            briefing.cancel()
            await asyncio.wait([briefing])
        if not briefing.cancelled():
            briefing.result()
        _check_report(channel, program.argv[0], finished)
        return finished


def _canary_file(home: Home) -> Path:
    """Beside the trust store, so that the canary tries the very place that matters most."""
    home.create()
    file = home.path / "sandbox-canary"
    file.touch(0o600)
    return file


def _as_bytes(program: Program) -> dict[str, object]:
    """The launcher does not share our locale."""
    executable, argv, cwd, env = program
    if any("\0" in text for text in (*argv, *env, *env.values())) or "=" in "".join(env):
        raise process.CannotStart(argv[0], errno.EINVAL)
    return {
        "executable": os.fsencode(executable),
        "argv": [os.fsencode(word) for word in argv],
        "cwd": os.fsencode(cwd.absolute()),
        "env": {os.fsencode(name): os.fsencode(value) for name, value in env.items()},
    }


async def _brief_launcher(
    channel: socket.socket, request: bytes, rules: Rules, resources: ExitStack
) -> None:
    """Send the request and, on Linux, supervise the listener that comes back."""
    loop = asyncio.get_running_loop()
    channel.setblocking(False)
    await loop.sock_sendall(channel, request)
    if rules.supervise is None:
        return
    answered = asyncio.Event()
    loop.add_reader(channel, answered.set)
    try:
        await answered.wait()
    finally:
        loop.remove_reader(channel)
    if channel.recv(64, socket.MSG_PEEK).startswith(b"keeper "):
        line, (listener,), _, _ = socket.recv_fds(channel, 64, 1)
        os.set_inheritable(listener, False)
        resources.enter_context(rules.supervise(listener, int(line.split()[1])))


def _check_report(channel: socket.socket, name: str, finished: process.Finished) -> None:
    report = ""
    with suppress(BlockingIOError):
        report = channel.recv(4096).decode(errors="replace")
    match report.split(maxsplit=2):
        case ["confined"]:
            return
        case ["confined", "errno", number]:
            raise process.CannotStart(name, int(number))
        case _ if finished.ending == "exited":
            reason = report.removeprefix("refused ") or "the launcher ended without a word"
            raise CannotEnforce(f"The sandbox does not hold on this system: {one_line(reason)}.")
        case _:
            return
