"""The MCP server. It keeps nothing between calls, so a host may restart it at any time."""

import asyncio
import os
import signal
from pathlib import Path
from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from ... import __version__
from ...kernel.home import Home
from ...kernel.runtimes.nesting import started_by_our_agent
from .catalog import offered_tools
from .options import ServerOptions
from .schemas import listing

HOST_POLL_SECONDS = 1
INSTRUCTIONS = (
    "Ouroboros turns a goal into a Seed, has an agent build it, and checks the result itself. "
    "Pass the project's absolute path as cwd. A result with is_terminal false is a job that goes "
    "on: follow it with ouroboros_job_wait. Report verdicts as given: only `passed` is a pass."
)


def create_server(options: ServerOptions) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        tools = offered_tools(Home.locate(), Path()).values()
        if started_by_our_agent():
            tools = [tool for tool in tools if tool.read_only]
        return types.ListToolsResult(tools=[types.Tool.model_validate(listing(t)) for t in tools])

    async def call_tool(
        context: ServerRequestContext[Any], request: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        # Most chats list our tools and call none, so the kernel loads with the first call.
        from .replies import reply_to

        return await reply_to(context, request, options)

    return Server(
        "ouroboros",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve_stdio(server: Server[Any], host_pid: int) -> None:
    watching = asyncio.create_task(_exit_with(host_pid))
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
    watching.cancel()


async def _exit_with(host_pid: int) -> None:
    """Exits when the host does. Its other children may keep our input open, so no EOF comes."""
    while os.getppid() == host_pid:
        await asyncio.sleep(HOST_POLL_SECONDS)
    # The thread that reads the input cannot be cancelled. Jobs are processes of their own.
    signal.raise_signal(signal.SIGKILL)
