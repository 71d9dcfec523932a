"""`ooo mcp`."""

import os
import sys
from pathlib import Path

import click

from ...kernel.errors import BadInput
from ...kernel.home import Home
from ...kernel.text import one_line
from ..output import json_option, print_json, print_result, table
from .forwarding import unfilled

TOKEN_VARIABLE = "OUROBOROS_MCP_AUTH_TOKEN"
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.group()
def mcp() -> None:
    """Offer the commands to your agent as MCP tools."""


@mcp.command()
@click.option(
    "-t",
    "--transport",
    type=click.Choice(["stdio", "streamable-http", "http", "sse"], case_sensitive=False),
    default="stdio",
    metavar="NAME",
    help="stdio, the default, or streamable-http.",
)
@click.option("-h", "--host", default="localhost", help="A loopback address, for HTTP.")
@click.option(
    "-p",
    "--port",
    type=click.IntRange(0, 65535),
    default=8080,
    help="For HTTP: 8080 by default. 0 picks a free one.",
)
@click.option(
    "--auth-token", help=f"For HTTP. By default ${TOKEN_VARIABLE}, or else a stored token."
)
@click.option("--allowed-host", multiple=True, help="One more Host header to accept.")
@click.option("--allowed-origin", multiple=True, help="The origin of a web page that may call.")
@click.option("--workspace-root", multiple=True, type=_FOLDER, help="Refuse paths outside these.")
@click.option("--runtime", help="Who does the work.")
@click.option("--default-runtime", help="Who does the work if no setting names a runtime.")
@click.option("--llm-backend", help="Who answers questions and judges.")
@click.option(
    "--opencode-mode", type=click.Choice(["plugin", "subprocess"]), help="See docs/hosts.md."
)
def serve(
    transport: str,
    host: str,
    port: int,
    auth_token: str | None,
    allowed_host: tuple[str, ...],
    allowed_origin: tuple[str, ...],
    workspace_root: tuple[Path, ...],
    runtime: str | None,
    default_runtime: str | None,
    llm_backend: str | None,
    opencode_mode: str | None,
) -> None:
    """Run the server. After `ooo setup`, your agent starts it by itself."""
    host_pid = os.getppid()
    if transport == "sse":
        raise BadInput("MCP has retired the SSE transport.", "Use --transport streamable-http.")
    if runtime or llm_backend:
        _require_known(runtime, llm_backend)
    # Removed from the environment, so that no agent inherits it.
    token = os.environ.pop(TOKEN_VARIABLE, None)
    for name in unfilled(default_runtime or "", os.environ):
        del os.environ[name]
    import asyncio

    from .options import ServerOptions
    from .server import create_server, serve_stdio

    server = create_server(
        ServerOptions(runtime, llm_backend, default_runtime, opencode_mode, workspace_root)
    )
    if transport == "stdio":
        asyncio.run(serve_stdio(server, host_pid))
    else:
        from .http import serve_http

        serve_http(server, host, port, auth_token or token, allowed_host, allowed_origin)


def _require_known(runtime: str | None, llm_backend: str | None) -> None:
    from ...kernel.runtimes.factory import backend_name, runtime_name

    try:
        if runtime:
            runtime_name(runtime)
        if llm_backend:
            backend_name(llm_backend)
    except BadInput as error:
        advice = "If your agent starts this server, `ooo setup --force` rewrites its entry."
        raise BadInput(error.message, f"{error.hint}\n{advice}") from None


@mcp.command()
@json_option
def info(as_json: bool) -> None:
    """List the tools that the server offers."""
    from .catalog import offered_tools
    from .schemas import listing

    tools = offered_tools(Home.locate(), Path()).values()
    if as_json:
        print_json([listing(tool) for tool in tools])
    else:
        print_result(table([(tool.name, one_line(tool.description, 70)) for tool in tools]))


@mcp.command(hidden=True)
@click.argument("job")
@click.option("--known", multiple=True)
def children(job: str, known: tuple[str, ...]) -> None:
    """For the OpenCode bridge: wait until the job's open requests differ from the known ones."""
    from ..session import with_caller
    from .envelopes import next_children

    print_json(with_caller(lambda caller: next_children(caller, job, known)))


@mcp.command(hidden=True)
@click.argument("job")
@click.argument("request")
def answer(job: str, request: str) -> None:
    """For the OpenCode bridge: submit a child session's reply, read from standard input."""
    from ...kernel.runtimes.opencode_mailbox import submit_reply

    submit_reply(Home.locate(), job, request, sys.stdin.buffer.read())
