"""Calls a bridged server's tools. Loads the `mcp` SDK, which is slow: import it where it is used.

Each call has a connection, and a process, of its own, so nothing is left to clear up later.
"""

import asyncio
import logging
import tempfile
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import anyio
import httpx2
from anyio.streams.memory import MemoryObjectSendStream
from mcp import Client, types
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from ... import process
from ...errors import OuroborosError
from ...redaction import redact_text
from ...text import one_line
from .bridge import MAX_TIMEOUT, McpServer

T = TypeVar("T")

MAX_OUTPUT_BYTES = 16_000_000
MAX_TOOL_PAGES = 100
# How long a server may take to exit by itself once its input has ended.
EXIT_SECONDS = 2

# The SDK logs tracebacks, which may quote a header. What went wrong is in the error we raise.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class McpFailure(OuroborosError):
    """The server gave no result. A tool that reports an error is a result."""


async def list_tools(server: McpServer) -> list[types.Tool]:
    async def every_page(client: Client) -> list[types.Tool]:
        tools: list[types.Tool] = []
        cursor = None
        for _ in range(MAX_TOOL_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                return tools
        raise McpFailure(f"it lists more than {MAX_TOOL_PAGES} pages of tools")

    return await _with_client(server, every_page)


async def call_tool(
    server: McpServer, tool: str, arguments: Mapping[str, Any]
) -> types.CallToolResult:
    """Never retried: a tool that gave no answer may still have acted."""
    return await _with_client(server, lambda client: client.call_tool(tool, dict(arguments)))


async def _with_client(server: McpServer, work: Callable[[Client], Awaitable[T]]) -> T:
    stderr = bytearray()
    results: list[T] = []
    try:
        async with asyncio.timeout(server.timeout), Client(_transport(server, stderr)) as client:
            results.append(await work(client))
    except Exception as error:
        # With the result in hand, a fault while parting is of no interest.
        if not results:
            raise McpFailure(_explained(server, error, stderr)) from error
    return results[0]


def _explained(server: McpServer, error: BaseException, stderr: bytearray) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = cast(BaseExceptionGroup[BaseException], error).exceptions[0]
    cause = str(error) or type(error).__name__
    if isinstance(error, TimeoutError):
        cause = f"no answer within {server.timeout:g} seconds"
    lines = redact_text(stderr.decode(errors="replace"), server.secret_values).strip().splitlines()
    last_words = f" It last wrote: {one_line(lines[-1], 300)}" if lines else ""
    cause = one_line(redact_text(cause, server.secret_values), 300).rstrip(".")
    return f"The MCP server `{server.name}` failed: {cause}.{last_words}"


def _transport(server: McpServer, stderr: bytearray) -> Transport:
    return _over_stdio(server, stderr) if server.transport == "stdio" else over_network(server)


def over_network(server: McpServer) -> Transport:
    if server.transport == "sse":
        return sse_client(server.url, dict(server.headers), server.timeout, MAX_TIMEOUT)
    return _over_http(server)


@asynccontextmanager
async def _over_http(server: McpServer) -> AsyncGenerator[Any]:
    async with (
        httpx2.AsyncClient(headers=server.headers, timeout=server.timeout) as http,
        streamable_http_client(server.url, http_client=http) as streams,
    ):
        yield streams


@asynccontextmanager
async def _over_stdio(server: McpServer, stderr: bytearray) -> AsyncGenerator[Any]:
    """In place of the SDK's, whose server would outlive us if we were killed."""
    arrived, incoming = anyio.create_memory_object_stream[SessionMessage](float("inf"))
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](float("inf"))
    opened: asyncio.Future[asyncio.WriteTransport] = asyncio.get_running_loop().create_future()

    async def feed() -> None:
        pipe = await asyncio.shield(opened)
        with closing(pipe):
            async for each in to_send:
                line = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                pipe.write(line.encode() + b"\n")

    with arrived, incoming, outgoing, to_send:
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(_run(server, opened.set_result, arrived, stderr))
            feeding = tasks.create_task(feed())
            yield incoming, outgoing
            feeding.cancel()
            await asyncio.wait([running], timeout=EXIT_SECONDS)
            running.cancel()


async def _run(
    server: McpServer,
    stdin: process.Input,
    arrived: MemoryObjectSendStream[SessionMessage],
    stderr: bytearray,
) -> None:
    line = bytearray()

    def on_stdout(chunk: bytes) -> None:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            # Servers do print banners among their messages.
            with suppress(ValueError, anyio.BrokenResourceError):
                message = types.jsonrpc_message_adapter.validate_json(line + end, by_name=False)
                arrived.send_nowait(SessionMessage(message))
            line.clear()
        line.extend(rest)

    def on_stderr(chunk: bytes) -> None:
        stderr[:] = (stderr + chunk)[-10_000:]

    env = get_default_environment() | dict(server.env)
    argv = [server.executable(), *server.args]
    # In the project's folder, `npx` or `python -m` would run whatever the project holds.
    with arrived, tempfile.TemporaryDirectory(prefix="ouroboros-mcp-") as empty:
        finished = await process.run(
            argv,
            cwd=Path(empty),
            env=env,
            timeout=server.timeout + EXIT_SECONDS,
            on_stdout=on_stdout,
            on_stderr=on_stderr,
            output_limit=MAX_OUTPUT_BYTES,
            stdin=stdin,
        )
    if finished.ending == "flooded":
        raise McpFailure(f"it wrote more than {MAX_OUTPUT_BYTES:,} bytes")
