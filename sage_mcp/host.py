"""Asking the client something in the middle of a call, in either era of the protocol.

Until 2026-07-28 a server sends a request of its own. Since then it answers the call with its
questions, and the client calls again with the answers.
"""

from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError

Answer = TypeVar("Answer", bound=BaseModel)
Question = types.ElicitRequest | types.ListRootsRequest


class InputNeeded(Exception):
    """Ends a call with questions, for the client to answer and call again."""

    def __init__(self, questions: dict[str, Question]) -> None:
        self.result = types.InputRequiredResult(input_requests=dict(questions))


class Host:
    """The MCP client, as one tool call sees it."""

    def __init__(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> None:
        self.session = context.session
        self.calls_again = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        self.answers = params.input_responses or {}
        self._call = ServerMessageMetadata(related_request_id=context.request_id)
        self._offers = self.session.client_capabilities or types.ClientCapabilities()

    @property
    def shows_forms(self) -> bool:
        modes = self._offers.elicitation
        return modes is not None and (modes.form is not None or modes.url is None)

    async def request(
        self, question: Question, kind: type[Answer], seconds: float
    ) -> Answer | None:
        """The answer to a request of our own, if a sound one comes in time."""
        with anyio.move_on_after(seconds):
            try:
                return await self.session.send_request(question, kind, metadata=self._call)
            except (MCPError, ValidationError):
                pass
        return None

    async def first_root(self) -> Path | None:
        if self._offers.roots is None:
            return None
        answer = self.answers.get("roots")
        if not self.calls_again:
            answer = await self.request(types.ListRootsRequest(), types.ListRootsResult, 10)
        elif answer is None:
            raise InputNeeded({"roots": types.ListRootsRequest()})
        roots = answer.roots if isinstance(answer, types.ListRootsResult) else []
        paths = (Path(unquote(urlsplit(str(root.uri)).path)) for root in roots)
        return next((path for path in paths if path.is_dir()), None)
