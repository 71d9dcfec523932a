"""Kernel calls: JSON-RPC from a plugin, over a socket that it inherits.

The contract is rfcs/kernel-calls.md. Every plugin's launch imports this module, so the rest of
the package is loaded only once the plugin makes a call.
"""

import asyncio
import socket
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ..call import FirewallContext
from .session import Audit, CallSession, KernelCall

__all__ = [
    "DESCRIPTOR_VARIABLE",
    "SDK_FOLDER",
    "Audit",
    "Channel",
    "KernelCall",
    "kernel_calls",
]

DESCRIPTOR_VARIABLE = "OUROBOROS_KERNEL_FD"
SDK_FOLDER = Path(__file__).resolve().parents[2] / "plugins" / "sdk"
"""Holds `ouroboros_plugin.py` and nothing else. A plugin has it on its PYTHONPATH."""

# After the plugin's exit, how long the calls that it sent without waiting may still take.
DRAIN_SECONDS = 2


class Channel(NamedTuple):
    descriptor: int
    """For the child to inherit. Leave closing it to `kernel_calls`."""
    environment: Mapping[str, str]
    """The variable that tells the child the descriptor's number."""


@asynccontextmanager
async def kernel_calls(
    plugin: str,
    capabilities: Iterable[tuple[str, str]],
    context: FirewallContext,
    audit: Audit,
    *,
    secret_values: Iterable[str] = (),
    assume_yes: bool = False,
    quotas: Mapping[str, int] | None = None,
    is_denied: Callable[[str], bool] = lambda _: False,
) -> AsyncGenerator[Channel]:
    """Serve one invocation's calls while the block runs the plugin's process.

        async with kernel_calls(name, [("state", "write")], context, audit) as channel:
            await run(argv, env=env | channel.environment, pass_fds=[channel.descriptor], ...)

    `capabilities` are the granted ones, as name and access. `audit` is awaited before each call
    is carried out; if it raises, the call is not. `secret_values` are kept out of what is audited
    and shown. `assume_yes` is the user's `--yes`: a run then starts without a question.
    Leaving the block stops what the plugin started, and tells the user what it handed off.
    """
    granted = sorted({f"{name}:{access}" for name, access in capabilities})
    session = CallSession(
        plugin,
        granted,
        context,
        audit,
        tuple(secret_values),
        assume_yes,
        quotas or {},
        is_denied,
        background=[],
        closing_notes=[],
    )
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_STREAM)
    environment = {DESCRIPTOR_VARIABLE: str(theirs.fileno())}
    with ours, theirs:
        ours.setblocking(False)
        serving = asyncio.create_task(_serve_once_called(ours, session))
        try:
            yield Channel(theirs.fileno(), environment)
            theirs.close()
            await asyncio.wait([serving], timeout=DRAIN_SECONDS)
        finally:
            await _stop(serving)
            await _stop(*session.background)
            for line in session.closing_notes:
                context.user.tell(line)
        if not serving.cancelled():
            serving.result()


async def _serve_once_called(connection: socket.socket, session: CallSession) -> None:
    if first := await asyncio.get_running_loop().sock_recv(connection, 1):
        from .server import serve

        await serve(connection, first, session)


async def _stop(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
