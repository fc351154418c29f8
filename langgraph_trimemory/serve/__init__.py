"""The memory from outside Python: a web console and an MCP server. Both use the public API alone."""
