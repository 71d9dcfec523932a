import asyncio
import socket
import threading
from typing import Annotated

import pytest
import uvicorn
from mcp import Client, StdioServerParameters
from mcp.server import MCPServer
from pydantic import Field

from ouroboros.kernel.home import Home
from ouroboros.kernel.runtimes.mcp.bridge import Bridge, McpServer
from ouroboros.kernel.runtimes.mcp.relay import relays


def shout(words: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Words"})]) -> str:
    return words.upper()


@pytest.fixture(params=["http", "sse"])
def remote(request):
    """A server on loopback, and the headers of each request that it got."""
    tools = MCPServer("remote")
    tools.add_tool(shout)
    app = tools.sse_app() if request.param == "sse" else tools.streamable_http_app()
    requests = []

    async def noting(scope, receive, send):
        if scope["type"] == "http":
            requests.append(dict(scope["headers"]))
        await app(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(noting, log_level="error", timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        path = "sse" if request.param == "sse" else "mcp"
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/{path}"
        yield (
            McpServer("far.away", request.param, 30, url=url, headers={"Authorization": "KEY"}),
            requests,
        )
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_a_remote_server_becomes_a_command_that_shows_no_secret(remote, mode):
    server, requests = remote

    async def call():
        bridge = Bridge({server.name: server}, tool_prefix="my_")
        async with relays(bridge, Home.locate()) as relayed:
            argv = relayed.commands["my_far-away"]
            files = [file for file in relayed.folders[0].iterdir() if file.is_file()]
            assert "KEY" not in " ".join([*argv, *(file.read_text() for file in files)])
            command = StdioServerParameters(command=argv[0], args=argv[1:])
            async with Client(command, mode=mode) as client:
                await client.list_tools()
                return await client.call_tool("shout", {"words": "héllo"}), client.protocol_version

    result, version = asyncio.run(call())

    assert result.content[0].text == "HÉLLO"
    assert {headers.get(b"authorization") for headers in requests} == {b"KEY"}
    if server.transport == "http":
        after_handshake = requests[1:] if mode == "legacy" else requests
        assert {each.get(b"mcp-protocol-version") for each in after_handshake} == {version.encode()}
        assert any(b"mcp-param-words" in each for each in requests) == (mode == "auto")
