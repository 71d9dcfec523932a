"""Capability `mcp`: the user's bridged servers, whose settings the plugin never sees."""

from ...kernel.runtimes.mcp.bridge import McpServer, load_bridge
from ...plugins.sdk.ouroboros_plugin import NotFound, Object
from .session import CallSession


class Tools:
    def __init__(self, session: CallSession) -> None:
        bridge = load_bridge(session.context.home)
        session.closing_notes.extend(f"Warning: {warning}" for warning in bridge.warnings)
        self._servers = bridge.servers

    async def servers(self) -> Object:
        return {"servers": list(self._servers)}

    async def tools(self, server: str) -> Object:
        from ...kernel.runtimes.mcp.client import list_tools

        tools = await list_tools(self._server(server))
        return {
            "tools": [
                {"name": t.name, "description": t.description or "", "input_schema": t.input_schema}
                for t in tools
            ]
        }

    async def call(self, server: str, tool: str, arguments: Object | None = None) -> Object:
        from ...kernel.runtimes.mcp.client import call_tool

        result = await call_tool(self._server(server), tool, arguments or {})
        blocks = result.content
        return {
            "is_error": result.is_error,
            "text": "\n".join(block.text for block in blocks if block.type == "text"),
            "content": [
                b.model_dump(mode="json", by_alias=True, exclude_none=True) for b in blocks
            ],
            "structured": result.structured_content,
        }

    def _server(self, name: str) -> McpServer:
        if name not in self._servers:
            raise NotFound(f"There is no MCP server `{name}`.")
        return self._servers[name]
