"""Streamable HTTP, on loopback alone. Every request needs the token, and no web page may call."""

import hmac
import secrets
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import uvicorn
from mcp.server import Server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ...kernel.errors import BadInput
from ...kernel.files import write_atomically
from ...kernel.home import Home
from ...kernel.text import one_line
from ..output import print_note

_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1"}
_GRACE_SECONDS = 2


def serve_http(
    server: Server[Any],
    host: str,
    port: int,
    token: str | None,
    allowed_hosts: Sequence[str],
    allowed_origins: Sequence[str],
) -> None:
    if host not in _LOOPBACK:
        message = f"The server listens on loopback only, not on `{one_line(host, 80)}`."
        raise BadInput(message, "From another machine, reach it through an SSH tunnel.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.create_server((_LOOPBACK[host], port), family=family) as listener:
        port = listener.getsockname()[1]
        own = [f"{name}:{port}" for name in ("127.0.0.1", "localhost", "[::1]")]
        security = TransportSecuritySettings(
            allowed_hosts=[*own, *allowed_hosts],
            allowed_origins=[*(f"http://{each}" for each in own), *allowed_origins],
        )
        app = server.streamable_http_app(transport_security=security)
        guarded = _with_token_check(token or _stored_token(Home.locate()), app)
        print_note(f"Listening on http://{own[2 if ':' in host else 0]}/mcp")
        config = uvicorn.Config(
            guarded, log_level="warning", timeout_graceful_shutdown=_GRACE_SECONDS
        )
        uvicorn.Server(config).run([listener])


def _stored_token(home: Home) -> str:
    path = home.path / "mcp-token"
    home.create()
    with suppress(FileExistsError):
        write_atomically(path, secrets.token_urlsafe(32).encode(), replace=False)
    if not (token := path.read_text(encoding="utf-8").strip()):
        raise BadInput(f"{path} is empty.", "Remove it, and a new token is made.")
    print_note(f"Clients send the header `Authorization: Bearer TOKEN`. The token is in {path}.")
    return token


def _with_token_check(token: str, app: ASGIApp) -> ASGIApp:
    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan":
            scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(
                given.encode(), token.encode()
            ):
                challenge = {"WWW-Authenticate": "Bearer"}
                refusal = PlainTextResponse("The token is missing or wrong.", 401, challenge)
                return await refusal(scope, receive, send)
        return await app(scope, receive, send)

    return guarded
