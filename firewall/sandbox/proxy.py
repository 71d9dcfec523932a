"""The HTTP proxy through which a confined program reaches its granted hosts, and no others.

TLS passes through it unopened, by CONNECT. Each connection goes to one checked address for good.
"""

import asyncio
import socket
from collections.abc import AsyncGenerator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from ipaddress import ip_address

from ...kernel.errors import BadInput
from ...plugins.hosts import Host, parse_host
from .hosts import may_ask_for, may_connect

MOST_CONNECTIONS = 128
_CONNECT_SECONDS = 10
_CHUNK_BYTES = 64 * 1024
_END_OF_HEAD = b"\r\n\r\n"
_FOR_ONE_HOP = ("connection", "keep-alive", "proxy-connection", "proxy-authorization")
_BROKEN = (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError)


class _Declined(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        # Clients show the status line of a failed CONNECT, and the body of anything else.
        text = f"Ouroboros sandbox: {reason}"
        head = f"HTTP/1.1 {status.value} {text}\r\nContent-Length: {len(text) + 1}"
        self.response = f"{head}\r\nConnection: close\r\n\r\n{text}\n".encode()


@dataclass(frozen=True)
class _Request:
    name: str
    port: int
    head: bytes | None
    """What to send on. None for a tunnel."""


def proxy_environment(port: int) -> dict[str, str]:
    url = f"http://127.0.0.1:{port}"
    variables = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": ""}
    shouted = {name.upper(): value for name, value in variables.items()}
    return variables | shouted | {"NODE_USE_ENV_PROXY": "1"}


@asynccontextmanager
async def serve_proxy(granted: Sequence[Host]) -> AsyncGenerator[int]:
    """Yields the port on 127.0.0.1."""
    clients: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(clients) >= MOST_CONNECTIONS:
            writer.close()
            return
        client = asyncio.create_task(_serve_client(granted, reader, writer))
        clients.add(client)
        client.add_done_callback(clients.discard)
        client.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for client in clients:
            client.cancel()
        await asyncio.gather(*clients, return_exceptions=True)


async def _serve_client(
    granted: Sequence[Host], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with suppress(*_BROKEN):
        try:
            request = _parse_request(await reader.readuntil(_END_OF_HEAD))
            from_host, to_host = await _connect(granted, request.name, request.port)
        except _Declined as declined:
            writer.write(declined.response)
            writer.write_eof()
            # Closing on an unread body would reset the connection, and lose the answer.
            while await reader.read(_CHUNK_BYTES):
                pass
            return
        with closing(to_host):
            if request.head is None:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                to_host.write(request.head)
            sending = asyncio.create_task(_relay(reader, to_host))
            try:
                if request.head is not None:
                    await _relay_response_head(from_host, writer)
                await _relay(from_host, writer)
                await sending
            finally:
                sending.cancel()


def _parse_request(head: bytes) -> _Request:
    first, *fields = _lines(head)
    try:
        method, target, version = first.split(" ")
        if method == "CONNECT":
            return _Request(*_destination(target, 443), None)
        scheme, rest = target.split("://", 1)
        authority = rest.partition("/")[0].partition("?")[0]
        name, port = _destination(authority, 80)
    except (ValueError, BadInput):
        raise _Declined(HTTPStatus.BAD_REQUEST, "this is no request for a proxy") from None
    if scheme.lower() != "http":
        raise _Declined(HTTPStatus.BAD_REQUEST, "only http goes without CONNECT")
    path = rest.removeprefix(authority).removeprefix("/")
    fields = [f"Host: {authority}", *_without(fields, "host")]
    return _Request(name, port, _closing_head(f"{method} /{path} {version}", fields))


def _destination(authority: str, usual_port: int) -> tuple[str, int]:
    host = parse_host(authority)
    return host.name, host.port or usual_port


async def _connect(
    granted: Sequence[Host], name: str, port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    if not may_ask_for(granted, name, port):
        raise _Declined(HTTPStatus.FORBIDDEN, f"{name} (port {port}) was not granted")
    try:
        addresses = await _look_up(name, port)
    except (OSError, UnicodeError):
        raise _Declined(HTTPStatus.BAD_GATEWAY, f"{name} was not found") from None
    allowed = [each for each in addresses if may_connect(granted, name, ip_address(each), port)]
    if not allowed:
        reason = f"{name} is at {addresses[0]}, which is not public and was not granted"
        raise _Declined(HTTPStatus.FORBIDDEN, reason)
    for address in allowed:
        # By the address that was checked: a second look-up could answer differently.
        with suppress(OSError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                return await asyncio.open_connection(address, port)
    raise _Declined(HTTPStatus.BAD_GATEWAY, f"{name} (port {port}) does not answer")


async def _look_up(name: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def _relay_response_head(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    """The client must not keep the connection: its next request may be for another host."""
    while (head := await source.readuntil(_END_OF_HEAD)).startswith(b"HTTP/1.1 1"):
        sink.write(head)
        await sink.drain()
    first, *fields = _lines(head)
    sink.write(_closing_head(first, fields))


async def _relay(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await source.read(_CHUNK_BYTES):
            sink.write(chunk)
            await sink.drain()
    with suppress(OSError):
        sink.write_eof()


def _lines(head: bytes) -> list[str]:
    return head.removesuffix(_END_OF_HEAD).decode("latin-1").split("\r\n")


def _without(fields: list[str], *names: str) -> list[str]:
    return [field for field in fields if field.partition(":")[0].strip().lower() not in names]


def _closing_head(first: str, fields: list[str]) -> bytes:
    lines = [first, *_without(fields, *_FOR_ONE_HOP), "Connection: close"]
    return "\r\n".join(lines).encode("latin-1") + _END_OF_HEAD
