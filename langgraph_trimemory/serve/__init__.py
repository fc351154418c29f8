"""The memory from outside Python: an HTTP API, a web console and an MCP server. They use the public API alone."""

from langgraph_trimemory.serve.api.creating import create_api

__all__ = ["create_api"]
