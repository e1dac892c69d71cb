"""The MCP server: sage for a model."""
