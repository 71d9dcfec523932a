"""The proxy's port. The proxy is loaded at the first connection, which most plugins never make."""

import asyncio
import json
import socket
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

NODE_FETCH = Path(__file__).resolve().with_name("node_fetch.cjs")
NO_REPLY = "ouroboros-no-reply"
"""A header of CONNECT, for a client that does not know that it has a tunnel."""


def proxy_environment(port: int, env: Mapping[str, str], *, has_hosts: bool) -> dict[str, str]:
    url = f"http://127.0.0.1:{port}"
    variables = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": ""}
    variables |= {name.upper(): value for name, value in variables.items()}
    preload = f"--require {json.dumps(str(NODE_FETCH), ensure_ascii=False)}"
    variables["NODE_OPTIONS"] = f"{preload} {env.get('NODE_OPTIONS', '')}".strip()
    # The C library is to look up each name as it stands, and by TCP, which the supervisor sees.
    variables["RES_OPTIONS"] = "use-vc ndots:0"
    # This slows the start of a Node that knows it.
    return variables | ({"NODE_USE_ENV_PROXY": "1"} if has_hosts else {})


@asynccontextmanager
async def served_on_demand(
    listener: socket.socket, serve: Callable[[], Awaitable[None]]
) -> AsyncGenerator[None]:
    loop, serving = asyncio.get_running_loop(), list[asyncio.Future[None]]()

    def start() -> None:
        loop.remove_reader(listener)
        serving.append(asyncio.ensure_future(serve()))

    loop.add_reader(listener, start)
    try:
        yield
    finally:
        if serving:
            serving[0].cancel()
            await asyncio.wait(serving)
        else:
            loop.remove_reader(listener)
