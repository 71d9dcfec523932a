"""The connection to Temporal's server, and what its refusals mean."""

import asyncio
import functools
import os
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode, TLSConfig

from ... import __version__
from ..errors import BadInput, OuroborosError
from ..process.running import TEMPORAL_API_KEY
from ..settings import Settings
from ..text import one_line

T = TypeVar("T")

CONNECT_SECONDS = 8
RETRY_SECONDS = 0.5
TRANSIENT = (
    RPCStatusCode.ABORTED,
    RPCStatusCode.CANCELLED,
    RPCStatusCode.DEADLINE_EXCEEDED,
    RPCStatusCode.INTERNAL,
    RPCStatusCode.RESOURCE_EXHAUSTED,
    RPCStatusCode.UNAVAILABLE,
    RPCStatusCode.UNKNOWN,
)
_DENIED = re.compile(r"(?i)unauthenticated|unauthori[sz]ed|permission.?denied")
_CREDENTIALS = f"Check {TEMPORAL_API_KEY}, and the settings that begin with `temporal.tls`."


class ServerError(OuroborosError):
    pass


class Unknown(ServerError):
    """The server has no such namespace or job."""


@dataclass(frozen=True)
class Server:
    client: Client
    settings: Settings

    @property
    def name(self) -> str:
        return f"Temporal at {self.settings.temporal}"

    @property
    def queue(self) -> str:
        """A job's fields change between releases, so each release has a queue of its own."""
        return f"{self.settings.temporal_queue}@{__version__}"

    @property
    def roll_call_queue(self) -> str:
        """Workers of every release listen here, also while all of their slots are taken."""
        return f"{self.settings.temporal_queue}-roll-call"

    async def ask(self, request: Callable[[], Awaitable[T]], seconds: float | None = None) -> T:
        """Tries again while the server is down, for `seconds` or the patience for outages."""
        seconds = seconds or max(self.settings.outage_patience, CONNECT_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while True:
                    try:
                        return await request()
                    except RPCError as error:
                        if error.status not in TRANSIENT:
                            raise self._refusal(error) from None
                    await asyncio.sleep(RETRY_SECONDS)
        hint = "Go on when it is back."
        raise ServerError(f"{self.name} has not answered for {seconds:g} s.", hint)

    def _refusal(self, error: RPCError) -> ServerError:
        message = f"{self.name} refused: {one_line(error.message, 300).rstrip('.')}."
        match error.status:
            case RPCStatusCode.NOT_FOUND:
                return Unknown(message, "Check the setting `temporal.namespace`.")
            case RPCStatusCode.UNAUTHENTICATED | RPCStatusCode.PERMISSION_DENIED:
                return ServerError(message, _CREDENTIALS)
            case RPCStatusCode.UNIMPLEMENTED:
                hint = "It must be 1.31 or later, with `activity.enableStandalone` set to true."
                return ServerError(message, hint)
            case _:
                return ServerError(message)


async def connect(settings: Settings) -> Server:
    assert settings.temporal
    key = os.environ.get(TEMPORAL_API_KEY, "").strip() or None
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            client = await Client.connect(
                settings.temporal,
                namespace=settings.temporal_namespace,
                api_key=key,
                tls=_tls(settings),
                runtime=_runtime(),
            )
    except (RuntimeError, ValueError, TimeoutError) as error:
        raise _cannot_connect(settings, str(error), has_key=key is not None) from None
    server = Server(client, settings)
    request = DescribeNamespaceRequest(namespace=settings.temporal_namespace)
    await server.ask(lambda: client.workflow_service.describe_namespace(request), CONNECT_SECONDS)
    return server


def _cannot_connect(settings: Settings, said: str, *, has_key: bool) -> ServerError:
    place = f"Temporal at {settings.temporal}"
    if _DENIED.search(said):
        return ServerError(f"{place} refused our credentials.", _CREDENTIALS)
    if not said or re.search(r"(?i)connection.?refused|dns error|unreachable", said):
        hint = "Check the address, or start a server: temporal server start-dev"
        return ServerError(f"{place} cannot be reached.", hint)
    uses_tls = has_key if (tls := _tls(settings)) is None else bool(tls)
    hint = _CREDENTIALS if uses_tls else "If it uses TLS: ooo config set temporal.tls true"
    how = "over TLS" if uses_tls else "without TLS"
    return ServerError(f"{place} cannot be spoken to {how}: {one_line(said, 300)}", hint)


def _tls(settings: Settings) -> TLSConfig | bool | None:
    """With None, the library uses TLS if there is an API key."""
    paths = (settings.temporal_tls_ca, settings.temporal_tls_cert, settings.temporal_tls_key)
    if settings.temporal_tls is False or not any(paths):
        return settings.temporal_tls
    if bool(settings.temporal_tls_cert) != bool(settings.temporal_tls_key):
        raise BadInput("`temporal.tls_cert` and `temporal.tls_key` go together.", "Set both.")
    ca, cert, key = (Path(path).expanduser().read_bytes() if path else None for path in paths)
    return TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=key)


@functools.cache
def _runtime() -> Runtime:
    """The usual one logs each retry to our terminal, and reports on the machine to the server."""
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)
