"""Putting to the person the requests that the model has no right to allow."""

import time
from contextlib import suppress

import mcp_types as types
from anyio.abc import TaskGroup

from sage_core.api import answers
from sage_core.api.client import Client
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.history import render
from sage_core.protocol.requests import RequestRecord
from sage_mcp.host import Host, InputNeeded


class Person:
    """Whoever sits at the MCP client. Their answers are not held to the model's cap."""

    def __init__(self, client: Client, background: TaskGroup) -> None:
        self._client = client.for_person()
        self._background = background
        self._asked: dict[str, dict[str, Json]] = {}
        """For each request that was put, the arguments for `approve` that each answer means."""

    def ask(self, host: Host, requests: list[RequestRecord]) -> None:
        """Show a form for each request, once. It stays open when the call has returned."""
        fresh = [each for each in requests if each["id"] not in self._asked]
        for request in fresh:
            choices = answers.choices(request)
            self._asked[request["id"]] = {each["name"]: each["arguments"] for each in choices}
        if fresh and host.calls_again:
            raise InputNeeded({each["id"]: self._form(each) for each in fresh})
        for request in fresh:
            self._background.start_soon(self._elicit, host, request)

    async def hear(self, host: Host) -> None:
        """Act on the answers that a repeated call brings."""
        for request_id in self._asked.keys() & host.answers.keys():
            await self._answer(request_id, host.answers[request_id])

    async def _elicit(self, host: Host, request: RequestRecord) -> None:
        left = request["expires"] - time.time()
        answer = await host.request(self._form(request), types.ElicitResult, left)
        await self._answer(request["id"], answer)

    async def _answer(self, request_id: str, answer: object) -> None:
        """A form that was only dismissed leaves the request open for another door."""
        match answer:
            case types.ElicitResult(action="accept", content={"answer": str(name), **rest}):
                reason = rest.get("reason") or None
            case types.ElicitResult(action="decline"):
                name, reason = "deny", None
            case _:
                return
        if arguments := self._asked[request_id].get(name):
            with suppress(SageError):  # it has expired, or was answered elsewhere
                await self._client.call_async("approve", **arguments, reason=reason)

    def _form(self, request: RequestRecord) -> types.ElicitRequest:
        names = list(self._asked[request["id"]])
        answer = {"type": "string", "title": "Answer", "enum": names}
        if "always" in names:
            rule = render.visible(request.get("rule"))
            answer["description"] = f"always saves this rule for the whole project: {rule}"
        reason = {"type": "string", "title": "Reason", "description": "The agent is told this."}
        asked = f"{answers.headline(request)}\n{render.request_details(request)}"
        return types.ElicitRequest(
            params=types.ElicitRequestFormParams(
                message=f"In {render.visible(request['cwd'])}, {asked.strip()}",
                requested_schema={
                    "type": "object",
                    "properties": {"answer": answer, "reason": reason},
                    "required": ["answer"],
                },
            )
        )
