"""One request of MCP over streamable HTTP.

Each request has a server of its own, for whoever has signed in to it. So there is no session that another user could
take over, and any worker can answer.
"""

from fastapi import Response
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import Message, Receive, Scope, Send

from langgraph_trimemory.serve.mcp_server import McpServer


class McpExchange(Response):
    """A response that the SDK's transport writes, given the request's body, which has been read already."""

    def __init__(self, server: McpServer, request_body: bytes) -> None:
        super().__init__()
        self._transport = StreamableHTTPSessionManager(server.server, json_response=True, stateless=True)
        self._unread: list[Message] = [{"type": "http.request", "body": request_body}]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def receive_again() -> Message:
            return self._unread.pop() if self._unread else await receive()

        async with self._transport.run():
            await self._transport.handle_request(scope, receive_again, send)
