"""The HTTP proxy through which a confined program reaches its granted hosts, and no others.

TLS passes through it unopened, by CONNECT. A connection carries one request or one tunnel, so
all that it sends goes to the one address that was checked.
"""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from http import HTTPStatus
from ipaddress import ip_address
from typing import NamedTuple

import h11

from ...kernel.errors import BadInput
from ...kernel.process.tasks import end_tasks
from ...plugins.hosts import Address, Host, parse_host
from .denials import DenialLog, authority
from .hosts import may_ask_for, may_connect
from .proxy_port import NO_REPLY

MOST_CONNECTIONS = 128
_CONNECT_SECONDS = 10
_CHUNK_BYTES = 64 * 1024
_MAX_HEAD_BYTES = 64 * 1024
_HOP_BY_HOP = (
    b"connection",
    b"keep-alive",
    b"proxy-connection",
    b"proxy-authorization",
    b"upgrade",
)
_ESTABLISHED = b"HTTP/1.1 200 Connection established\r\n\r\n"
_BROKEN = (OSError, h11.ProtocolError)


class _Declined(Exception):
    def __init__(self, status: int, reason: str) -> None:
        # Clients show the status line of a failed CONNECT, and the body of anything else.
        text = f"Ouroboros sandbox: {reason}"
        head = f"HTTP/1.1 {status:d} {text}\r\nContent-Length: {len(text) + 1}"
        self.response = f"{head}\r\nConnection: close\r\n\r\n{text}\n".encode()


class _Destination(NamedTuple):
    name: str
    port: int
    authority: str
    """The host and port as the client wrote them."""
    path: str


class _Peer:
    """The connection to the client, or to the host that it asked for."""

    def __init__(
        self,
        our_role: type[h11.CLIENT] | type[h11.SERVER],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self.http = h11.Connection(our_role, max_incomplete_event_size=_MAX_HEAD_BYTES)
        self.reader, self.writer = reader, writer

    async def receive(self) -> h11.Event:
        while not isinstance(event := self.http.next_event(), h11.Event):
            self.http.receive_data(await self.reader.read(_CHUNK_BYTES))
        return event

    async def send(self, event: h11.Event) -> None:
        self.writer.write(self.http.send(event) or b"")
        await self.writer.drain()

    async def discard_input(self) -> None:
        """Closing with unread input would reset the connection, and lose what we have sent."""
        while await self.reader.read(_CHUNK_BYTES):
            pass


class Permits(NamedTuple):
    granted: Sequence[Host]
    denials: DenialLog
    listens_at: Callable[[Address, int], bool] = lambda _address, _port: False
    """Whether the confined program itself does."""


async def serve_proxy(listener: socket.socket, permits: Permits) -> None:
    """Until it is cancelled."""
    clients: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if len(clients) >= MOST_CONNECTIONS:
            writer.close()
            return
        client = asyncio.create_task(_serve_client(permits, _Peer(h11.SERVER, reader, writer)))
        clients.add(client)
        client.add_done_callback(clients.discard)
        client.add_done_callback(lambda _: writer.close())

    server = await asyncio.start_server(accept, sock=listener)
    try:
        await asyncio.Event().wait()
    finally:
        server.close()
        for client in clients:
            client.cancel()
        await asyncio.gather(*clients, return_exceptions=True)


async def _serve_client(permits: Permits, client: _Peer) -> None:
    wants_reply = True
    with suppress(*_BROKEN):
        try:
            request = await _receive_request(client)
            wants_reply = NO_REPLY.encode() not in dict(request.headers)
            destination = _destination_of(request)
            host = await _connect(permits, destination.name, destination.port)
            with closing(host.writer):
                if request.method == b"CONNECT":
                    client.writer.write(_ESTABLISHED if wants_reply else b"")
                    await _tunnel(client, host)
                else:
                    await _forward(request, destination, client, host)
        except _Declined as declined:
            client.writer.write(declined.response if wants_reply else b"")
            client.writer.write_eof()
            await client.discard_input()


async def _receive_request(client: _Peer) -> h11.Request:
    try:
        request = await client.receive()
    except h11.RemoteProtocolError as error:
        raise _Declined(error.error_status_hint, "the request is not valid HTTP") from None
    if not isinstance(request, h11.Request):
        raise ConnectionResetError
    return request


def _destination_of(request: h11.Request) -> _Destination:
    """The target alone decides it. The Host header is replaced."""
    target = request.target.decode("ascii")
    if request.method == b"CONNECT":
        written, path, usual_port = target, "", 443
    else:
        scheme, _, rest = target.partition("://")
        if scheme.lower() != "http":
            reason = "ask for a full http:// URL, or use CONNECT"
            raise _Declined(HTTPStatus.BAD_REQUEST, reason)
        written, usual_port = rest.partition("/")[0].partition("?")[0], 80
        path = "/" + rest.removeprefix(written).removeprefix("/")
    try:
        host = parse_host(written)
    except BadInput:
        raise _Declined(HTTPStatus.BAD_REQUEST, "the request names no valid host") from None
    return _Destination(host.name, host.port or usual_port, written, path)


async def _connect(permits: Permits, name: str, port: int) -> _Peer:
    allowed = _own_listener(permits, name, port) or await _granted_addresses(permits, name, port)
    for address in allowed:
        # By the address that was checked: a second look-up could answer differently.
        with suppress(OSError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                return _Peer(h11.CLIENT, *await asyncio.open_connection(address, port))
    raise _Declined(HTTPStatus.BAD_GATEWAY, f"{name} (port {port}) does not answer")


def _own_listener(permits: Permits, name: str, port: int) -> list[str]:
    named = [each for each in ("127.0.0.1", "::1") if name in (each, "localhost")]
    return [each for each in named if permits.listens_at(ip_address(each), port)]


async def _granted_addresses(permits: Permits, name: str, port: int) -> list[str]:
    granted = permits.granted
    if not may_ask_for(granted, name, port):
        permits.denials.note("connect", authority(name, port))
        raise _Declined(HTTPStatus.FORBIDDEN, f"{name} (port {port}) was not granted")
    try:
        addresses = await _look_up(name, port)
    except (OSError, UnicodeError):
        raise _Declined(HTTPStatus.BAD_GATEWAY, f"{name} was not found") from None
    allowed = [each for each in addresses if may_connect(granted, name, ip_address(each), port)]
    if not allowed:
        permits.denials.note("connect", authority(addresses[0], port))
        reason = f"{name} is at {addresses[0]}, which is not public and was not granted"
        raise _Declined(HTTPStatus.FORBIDDEN, reason)
    return allowed


async def _look_up(name: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(name, port, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def _tunnel(client: _Peer, host: _Peer) -> None:
    sent_early, _ = client.http.trailing_data
    host.writer.write(sent_early)
    await asyncio.gather(_copy(client.reader, host.writer), _copy(host.reader, client.writer))


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await source.read(_CHUNK_BYTES):
            sink.write(chunk)
            await sink.drain()
    with suppress(OSError):
        sink.write_eof()


async def _forward(
    request: h11.Request, destination: _Destination, client: _Peer, host: _Peer
) -> None:
    headers = [(b"Host", destination.authority.encode()), *_passed_on(request, b"host")]
    await host.send(h11.Request(method=request.method, target=destination.path, headers=headers))
    # At the same time, since a host may answer before it has read the whole body.
    sending = asyncio.create_task(_forward_request_body(client, host))
    try:
        await _forward_response_head(host, client)
        await _forward_body(host, client)
        client.writer.write_eof()
        await sending
    finally:
        await end_tasks([sending])


async def _forward_request_body(client: _Peer, host: _Peer) -> None:
    try:
        with suppress(OSError):  # The host has stopped reading, but may still answer.
            await _forward_body(client, host)
        await client.discard_input()
    except _BROKEN:
        pass
    with suppress(OSError):
        host.writer.write_eof()


async def _forward_response_head(host: _Peer, client: _Peer) -> None:
    try:
        while isinstance(head := await host.receive(), h11.InformationalResponse):
            if client.http.their_http_version != b"1.0":
                status, fields = head.status_code, head.headers.raw_items()
                await client.send(
                    h11.InformationalResponse(
                        status_code=status, headers=fields, reason=head.reason
                    )
                )
    except h11.RemoteProtocolError:
        head = None
    if not isinstance(head, h11.Response):
        raise _Declined(HTTPStatus.BAD_GATEWAY, "the host gave no valid HTTP response")
    await client.send(
        h11.Response(status_code=head.status_code, headers=_passed_on(head), reason=head.reason)
    )


async def _forward_body(source: _Peer, sink: _Peer) -> None:
    while isinstance(event := await source.receive(), h11.Data):
        await sink.send(event)
    await sink.send(event)


def _passed_on(head: h11.Request | h11.Response, *dropped: bytes) -> list[tuple[bytes, bytes]]:
    """The connection must not be kept: the client's next request may be for another host."""
    fields = head.headers.raw_items()
    kept = [(name, value) for name, value in fields if name.lower() not in (*_HOP_BY_HOP, *dropped)]
    return [*kept, (b"Connection", b"close")]
