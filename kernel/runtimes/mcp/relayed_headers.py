"""The HTTP headers that MCP asks for beside a message, which an agent cannot send over stdio."""

from typing import Any

from mcp import types
from mcp.shared import inbound


class RelayedHeaders:
    """Follows one connection, since some of them rest on what the server has answered."""

    def __init__(self) -> None:
        self._asked: dict[types.RequestId, str] = {}
        self._agreed_version: str | None = None
        self._tool_schemas: dict[str, Any] = {}

    def for_message(self, message: types.JSONRPCMessage) -> dict[str, str]:
        if not isinstance(message, types.JSONRPCRequest | types.JSONRPCNotification):
            return {}
        method, params = message.method, message.params or {}
        if isinstance(message, types.JSONRPCRequest):
            self._asked[message.id] = method
        # From the version of 2026 on there is no handshake, and each message names its version.
        meta: Any = params.get("_meta") or {}
        if version := meta.get(types.PROTOCOL_VERSION_META_KEY):
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: version} | self._mirrored(method, params)
        if self._agreed_version and method != "initialize":
            return {inbound.MCP_PROTOCOL_VERSION_HEADER: self._agreed_version}
        return {}

    def note_reply(self, message: types.JSONRPCMessage) -> None:
        if not isinstance(message, types.JSONRPCResponse):
            return
        method = self._asked.pop(message.id, None)
        if method == "initialize":
            self._agreed_version = message.result.get("protocolVersion")
        elif method == "tools/list":
            for tool in message.result.get("tools", []):
                self._tool_schemas[tool.get("name")] = tool.get("inputSchema")

    def _mirrored(self, method: str, params: dict[str, Any]) -> dict[str, str]:
        headers = {inbound.MCP_METHOD_HEADER: method}
        name = params.get(inbound.NAME_BEARING_METHODS.get(method, ""))
        if isinstance(name, str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == "tools/call":
                marked = inbound.x_mcp_header_map(self._tool_schemas.get(name))
                headers |= inbound.mcp_param_headers(marked, params.get("arguments") or {})
        return headers
