"""The user's other MCP servers: how they are listed, called, and offered to an agent."""
