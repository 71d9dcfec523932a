"""Puts any bridged MCP server before an agent as one plain stdio command.

So an adapter needs no code per transport. The command only connects to a socket of ours: the server
runs outside the agent's sandbox, with the rights that the user gave it, and its secrets stay out of
the agent's reach. For a server on the network, this module is the process behind that socket.
"""

import asyncio
import functools
import json
import os
import re
import tempfile
from collections.abc import AsyncGenerator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from ... import process
from ...errors import BadInput
from ...home import Home
from ...process.tasks import end_tasks
from ...settings import Settings
from ...utf8 import PYTHON, own_module
from ..nesting import MARK
from .bridge import MAX_TIMEOUT, Bridge, McpServer, load_bridge

_SERVER = "OUROBOROS_RELAYED_SERVER"
_CHUNK_BYTES = 65536
_CONNECTOR = """\
import os, socket, sys, threading
server = socket.socket(socket.AF_UNIX)
server.connect(sys.argv[1])
def send():
    while data := os.read(0, 65536):
        server.sendall(data)
    server.shutdown(socket.SHUT_WR)
threading.Thread(target=send, daemon=True).start()
while data := server.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
"""


class Relays(NamedTuple):
    commands: dict[str, list[str]]
    """The command line of each server, by a name that every agent accepts."""
    folders: tuple[Path, ...] = ()
    """Where a confined agent must be let to write, to reach them."""


@asynccontextmanager
async def relays(bridge: Bridge, home: Home) -> AsyncGenerator[Relays]:
    if not bridge.servers:
        yield Relays({})
        return
    serving: list[asyncio.Task[None]] = []

    def accept(server: McpServer, *streams: Any) -> None:
        serving.append(asyncio.create_task(_serve(server, home, *streams)))

    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ooo-mcp-")))
        stack.push_async_callback(end_tasks, serving)
        (folder / "connect.py").write_text(_CONNECTOR)
        commands: dict[str, list[str]] = {}
        for index, server in enumerate(bridge.servers.values()):
            socket = folder / str(index)
            listener = await asyncio.start_unix_server(functools.partial(accept, server), socket)
            stack.callback(listener.close)
            name = re.sub(r"[^A-Za-z0-9_-]", "-", bridge.tool_prefix + server.name)
            name += f"-{index}" if name in commands else ""
            commands[name] = [*PYTHON, "-I", "-S", str(folder / "connect.py"), str(socket)]
        yield Relays(commands, (folder,))


def bridge_for_agents(home: Home, settings: Settings) -> Bridge:
    """Refuses a server that is missing: most agents would go on without it, and say nothing."""
    named = Path(settings.mcp_config).expanduser() if settings.mcp_config else None
    bridge = load_bridge(home, named)
    for server in bridge.servers.values():
        _command_line(server)
    return bridge


def _command_line(server: McpServer) -> list[str]:
    if server.transport != "stdio":
        return own_module(__name__)
    try:
        return [server.executable(), *server.args]
    except BadInput as error:
        raise BadInput(f"The MCP server `{server.name}` cannot start: {error.message}.") from None


async def _serve(
    server: McpServer, home: Home, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    feeding: list[asyncio.Task[None]] = []

    async def feed(pipe: asyncio.WriteTransport) -> None:
        with suppress(ConnectionError):
            while (data := await reader.read(_CHUNK_BYTES)) and not pipe.is_closing():
                pipe.write(data)
        pipe.close()

    own = server.env if server.transport == "stdio" else {_SERVER: json.dumps(asdict(server))}
    home.create()
    # Where no agent can write: `npx` or `python -m` would run whatever lay in their folder.
    with tempfile.TemporaryDirectory(prefix="mcp-", dir=home.path) as folder:
        try:
            await process.run(
                _command_line(server),
                cwd=Path(folder),
                env={**process.inherited_environment(), **own, MARK: "1"},
                timeout=MAX_TIMEOUT,
                stdin=lambda pipe: feeding.append(asyncio.create_task(feed(pipe))),
                on_stdout=writer.write,
                on_stderr=lambda _: None,
                label=MARK,
            )
        finally:
            await end_tasks(feeding)
            writer.close()


async def _pump(server: McpServer) -> None:
    import anyio
    from mcp.server.stdio import stdio_server
    from mcp.shared.message import ClientMessageMetadata, SessionMessage

    from .client import over_network
    from .relayed_headers import RelayedHeaders

    headers = RelayedHeaders()

    def add_headers(each: SessionMessage) -> None:
        each.metadata = ClientMessageMetadata(headers=headers.for_message(each.message))

    def note_reply(each: SessionMessage) -> None:
        headers.note_reply(each.message)

    async def forward(source: Any, destination: Any, see: Callable[[SessionMessage], None]) -> None:
        async for message in source:
            if not isinstance(message, Exception):
                see(message)
                await destination.send(message)
        tasks.cancel_scope.cancel()

    async with (
        over_network(server) as (from_server, to_server),
        stdio_server() as (from_agent, to_agent),
        to_agent,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(forward, from_agent, to_server, add_headers)
        tasks.start_soon(forward, from_server, to_agent, note_reply)


if __name__ == "__main__":
    asyncio.run(_pump(McpServer(**json.loads(os.environ[_SERVER]))))
