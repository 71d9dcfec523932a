"""The user's other MCP servers, as `mcp_servers.yaml` lists them."""

import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from ...documents import DocumentError, compose, entries, is_null, plain, read_text
from ...errors import BadInput
from ...home import Home
from ...process import find_executable
from ...text import did_you_mean

Transport = Literal["stdio", "sse", "http"]

DEFAULT_TIMEOUT = 30
MAX_TIMEOUT = 86_400

_TRANSPORTS: dict[str, Transport] = {
    "stdio": "stdio",
    "sse": "sse",
    "http": "http",
    "streamable-http": "http",
}
_SERVER_KEYS = ("name", "transport", "command", "args", "url", "env", "headers", "timeout")
_VARIABLE = re.compile(r"\$\{(\w+)\}")


@dataclass(frozen=True)
class McpServer:
    name: str
    transport: Transport
    timeout: float
    """Seconds for one call, the server's start included."""
    command: str = ""
    args: tuple[str, ...] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)
    url: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)

    @property
    def secret_values(self) -> tuple[str, ...]:
        """What an error about this server must not quote. `Bearer X` may come back as `X`."""
        headers = (word for value in self.headers.values() for word in value.split()[-1:])
        return (*self.env.values(), *headers)

    def executable(self) -> str:
        """Never a relative path, which would let the project's folder supply the program."""
        command = str(Path(self.command).expanduser()) if self.command[0] == "~" else self.command
        found = find_executable(command, self.env.get("PATH"))
        if found is None or not Path(found).is_absolute():
            raise BadInput(f"`{self.command}` is neither on PATH nor a program's absolute path")
        return found


@dataclass(frozen=True)
class Bridge:
    servers: Mapping[str, McpServer] = field(default_factory=dict[str, McpServer])
    tool_prefix: str = ""
    warnings: tuple[str, ...] = ()


def load_bridge(
    home: Home, path: Path | None = None, environment: Mapping[str, str] = os.environ
) -> Bridge:
    """Read `path`, else `$OUROBOROS_MCP_CONFIG`, else the home folder's file, if there is one."""
    if path is None:
        named = Path(environment.get("OUROBOROS_MCP_CONFIG", "")).expanduser()
        # A relative path would let whichever project is the current folder choose executables.
        path = named if named.is_absolute() and named.exists() else home.path / "mcp_servers.yaml"
        if not path.exists():
            return Bridge()
    text = read_text(path)
    if all(line.lstrip()[:1] in ("", "#") for line in text.splitlines()):
        return Bridge()
    try:
        top = _mapping(compose(text, str(path)), "the file")
        servers = _servers(top, environment)
        prefix = _text(top["tool_prefix"], "tool_prefix") if "tool_prefix" in top else ""
    except DocumentError as error:
        raise error.in_file(str(path)) from None
    exposed = f"Other users can read {path}, which may hold secrets. `chmod 600` it."
    return Bridge(servers, prefix, (exposed,) if path.stat().st_mode & 0o044 else ())


def _servers(top: Mapping[str, Node], environment: Mapping[str, str]) -> dict[str, McpServer]:
    _refuse_misspelt(top, ("mcp_servers", "connection", "tool_prefix"))
    connection = _mapping(top.get("connection"), "`connection`")
    timeout = _seconds(connection.get("timeout_seconds"), DEFAULT_TIMEOUT)
    servers: dict[str, McpServer] = {}
    for node in _list(top.get("mcp_servers"), "mcp_servers"):
        server = _server(node, timeout, environment)
        if server.name in servers:
            raise DocumentError(node, f"a second server is named `{server.name}`.", "Rename one.")
        servers[server.name] = server
    return servers


def _server(node: Node, timeout: float, environment: Mapping[str, str]) -> McpServer:
    given = _mapping(node, "a server")
    _refuse_misspelt(given, _SERVER_KEYS)

    def required(key: str) -> str:
        if key not in given or not (value := _text(given[key], key)):
            raise DocumentError(node, f"this server needs a `{key}`.")
        return value

    name = required("name")
    timeout = _seconds(given.get("timeout"), timeout)
    transport = _TRANSPORTS.get(required("transport") if "transport" in given else "stdio")
    if transport is None:
        raise DocumentError(given["transport"], f"`transport` is one of {', '.join(_TRANSPORTS)}.")
    if transport == "stdio":
        args = tuple(_text(each, "args") for each in _list(given.get("args"), "args"))
        variables = _mapping(given.get("env"), "`env`")
        env = {key: _expanded(value, key, environment) for key, value in variables.items()}
        return McpServer(name, transport, timeout, required("command"), args, env)
    url = required("url")
    _check_url(given["url"], url, environment)
    fields = _mapping(given.get("headers"), "`headers`")
    headers = {key: _text(value, key) for key, value in fields.items()}
    return McpServer(name, transport, timeout, url=url, headers=headers)


def _refuse_misspelt(given: Mapping[str, Node], known: tuple[str, ...]) -> None:
    for key in given.keys() - known:
        if nearest := did_you_mean(key[:40], set(known) - given.keys()):
            raise DocumentError(given[key], f"`{key}` is unknown.", nearest)


def _expanded(node: Node, key: str, environment: Mapping[str, str]) -> str:
    try:
        return _VARIABLE.sub(lambda found: environment[found[1]], _text(node, key))
    except KeyError as error:
        raise DocumentError(node, f"the variable {error.args[0]} is not set.", "Set it.") from None


def _check_url(node: Node, url: str, environment: Mapping[str, str]) -> None:
    try:
        parts = urlsplit(url)
        host = parts.hostname if parts.scheme in ("http", "https") else None
    except ValueError:
        host = None
    if not host:
        raise DocumentError(node, "`url` must be an http or https URL.")
    if _is_local(host) and environment.get("OUROBOROS_ALLOW_LOCAL_TRANSPORT") != "1":
        hint = "If that is meant, set OUROBOROS_ALLOW_LOCAL_TRANSPORT=1."
        raise DocumentError(node, f"`{host}` is this machine or a private address.", hint)


def _is_local(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"


def _mapping(node: Node | None, what: str) -> dict[str, Node]:
    if node is None:
        return {}
    if not isinstance(node, MappingNode):
        raise DocumentError(node, f"{what} must be a mapping of keys to values.")
    return {key: value for key, (_, value) in entries(node).items() if not is_null(value)}


def _list(node: Node | None, key: str) -> list[Node]:
    if node is not None and not isinstance(node, SequenceNode):
        raise DocumentError(node, f"`{key}` must be a list.", "Open each entry with `- `.")
    return [] if node is None else node.value


def _text(node: Node, key: str) -> str:
    if not isinstance(node, ScalarNode) or "\0" in node.value:
        raise DocumentError(node, f"`{key}` takes text.", 'Put it in "quotes".')
    return node.value


def _seconds(node: Node | None, default: float) -> float:
    if node is None:
        return default
    value = plain(node)
    if type(value) not in (int, float) or not 0 < value <= MAX_TIMEOUT:
        raise DocumentError(node, f"a timeout is a number of seconds, up to {MAX_TIMEOUT:,}.")
    return value
