"""Streamable HTTP on loopback, for whoever holds the token."""

import os
import secrets
import socket
import sys
from typing import Any

import uvicorn
from mcp.server import Server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from sage_core.base.errors import SageError

_HOST = "127.0.0.1"
_TOKEN = "SAGE_MCP_TOKEN"


def serve(server: Server[Any], port: int, message_bytes: int) -> None:
    """The SDK refuses any Host or Origin that is not loopback."""
    try:
        listener = socket.create_server((_HOST, port))
    except (OSError, OverflowError) as error:
        raise SageError(f"cannot listen on port {port} ({error}); give --http another") from error
    print(f"sage-mcp serves http://{_HOST}:{listener.getsockname()[1]}/mcp", file=sys.stderr)
    # Out of the environment, which agents inherit.
    if not (token := os.environ.pop(_TOKEN, "").strip()):
        token = secrets.token_urlsafe(32)
        print(f"Authorization: Bearer {token}", file=sys.stderr)
    # As JSON, text can take twice its size.
    app = server.streamable_http_app(host=_HOST, max_request_body_size=2 * message_bytes + 65_536)
    config = uvicorn.Config(_guarded(app, token), log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    refusal = PlainTextResponse(
        "send the header `Authorization: Bearer TOKEN`, with the token that sage-mcp started with",
        401,
        {"WWW-Authenticate": "Bearer"},
    )

    def admits(scope: Scope) -> bool:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        handler = app if scope["type"] == "lifespan" or admits(scope) else refusal
        await handler(scope, receive, send)

    return guard
