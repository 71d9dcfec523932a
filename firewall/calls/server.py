"""Reads a plugin's messages within limits and answers them, one at a time and in order."""

import asyncio
import json
import socket
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any, NamedTuple, cast

from ...kernel.errors import OuroborosError
from ...plugins.sdk.ouroboros_plugin import (
    MAX_CALLS,
    MAX_MESSAGE_BYTES,
    KernelError,
    LimitExceeded,
    Object,
    encode,
)
from .dispatch import Dispatcher
from .session import CallSession, KernelCall

MAX_SENT_BYTES = 64_000_000
MAX_MALFORMED = 20
# Past the burst a caller is slowed, not failed: whether a plugin works must not depend on how fast
# the machine is.
BURST = 1000
CALLS_PER_SECOND = 200
REPLY_SECONDS = 10


class NotJson(KernelError):
    code = -32700


class NotARequest(KernelError):
    code = -32600


class HangUp(LimitExceeded):
    """A limit was passed, and no further call will be answered."""


class KernelRequest(NamedTuple):
    method: str
    params: Object
    id: str | int | None
    wants_reply: bool


async def serve(connection: socket.socket, received: bytes, session: CallSession) -> None:
    """Return when the plugin has closed its end, or we have closed ours at a limit."""
    try:
        try:
            await _answer_all(connection, received, session)
        except HangUp as error:
            await session.audit(KernelCall("", None, "blocked", message=str(error)))
            session.tell_later(f"{session.plugin} was cut off from the kernel. {error}")
            with suppress(OSError):
                connection.send(_line(None, _error(error)))
    except (OuroborosError, OSError) as error:
        session.tell_later(f"A call of {session.plugin} could not be audited: {error}")
    finally:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)


async def _answer_all(connection: socket.socket, received: bytes, session: CallSession) -> None:
    dispatcher = Dispatcher(session)
    started = time.monotonic()
    calls = malformed = 0
    async with aclosing(_lines(connection, received)) as lines:
        async for line in lines:
            calls += 1
            if calls > MAX_CALLS:
                raise HangUp(f"At most {MAX_CALLS:,} calls in one invocation.")
            await asyncio.sleep(started + (calls - BURST) / CALLS_PER_SECOND - time.monotonic())
            try:
                request = parse_request(line)
            except KernelError as error:
                malformed += 1
                if malformed > MAX_MALFORMED:
                    raise HangUp(f"At most {MAX_MALFORMED} messages may be malformed.") from None
                await session.audit(KernelCall("", None, "blocked", message=str(error)))
                await _send(connection, _line(None, _error(error)))
                continue
            try:
                reply = {"result": await dispatcher.call(request.method, request.params)}
            except KernelError as error:
                reply = _error(error)
            if request.wants_reply:
                await _send(connection, _line(request.id, reply))


def parse_request(line: bytes) -> KernelRequest:
    if len(line) > MAX_MESSAGE_BYTES:
        raise LimitExceeded(f"A message has at most {MAX_MESSAGE_BYTES:,} bytes.")
    try:
        message: Any = json.loads(line.decode())
        encode(message)
    except (ValueError, RecursionError):
        raise NotJson("A message must be one line of JSON, in UTF-8.") from None
    fields = cast(Object, message) if isinstance(message, dict) else {}
    method, params, id = fields.get("method"), fields.get("params", {}), fields.get("id")
    if fields.get("jsonrpc") != "2.0" or not isinstance(method, str):
        raise NotARequest('A message must be one object, with "jsonrpc": "2.0" and a "method".')
    if not isinstance(params, dict):
        raise NotARequest('"params" must be an object.')
    if id is not None and type(id) not in (str, int):
        raise NotARequest('"id" must be text or a whole number.')
    return KernelRequest(method, cast(Object, params), id, wants_reply="id" in fields)


async def _lines(connection: socket.socket, chunk: bytes) -> AsyncGenerator[bytes]:
    """An overlong line is cut to one byte past the limit, which `parse_request` then refuses."""
    loop = asyncio.get_running_loop()
    line = bytearray()
    total = 0
    while chunk:
        total += len(chunk)
        if total > MAX_SENT_BYTES:
            raise HangUp(f"A plugin may send {MAX_SENT_BYTES:,} bytes in one invocation.")
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(line + end)
            line.clear()
        line += rest[: MAX_MESSAGE_BYTES + 1 - len(line)]
        # A read that need not wait gives no turn to other tasks, such as the plugin's timeout.
        await asyncio.sleep(0)
        try:
            chunk = await loop.sock_recv(connection, 65536)
        except ConnectionError:
            break
    if line:
        yield bytes(line)


async def _send(connection: socket.socket, line: bytes) -> None:
    try:
        # A plugin that has left needs no reply, and its other calls still count.
        with suppress(ConnectionError):
            async with asyncio.timeout(REPLY_SECONDS):
                await asyncio.get_running_loop().sock_sendall(connection, line)
    except TimeoutError:
        raise HangUp(f"A reply must be read within {REPLY_SECONDS} seconds.") from None


def _error(error: KernelError) -> Object:
    return {"error": {"code": error.code, "message": str(error)}}


def _line(id: str | int | None, reply: Object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": id} | reply, separators=(",", ":")).encode() + b"\n"
