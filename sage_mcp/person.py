"""Putting to the person the requests that the model has no right to allow."""

import time
from contextlib import suppress

import mcp_types as types
from anyio.abc import TaskGroup

from sage_core.api.caller import Caller
from sage_core.api.dispatch import call_async
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.base.text import printable
from sage_core.history.render import asked
from sage_mcp.client import Client, InputNeeded

_ANSWERS = {"allow": {}, "always": {"always": True}, "deny": {"allow": False}}


class Person:
    """Whoever sits at the client. Their answers are not held to the model's cap."""

    def __init__(self, caller: Caller, background: TaskGroup) -> None:
        self._caller = Caller(caller.home, caller.folder)
        self._background = background
        self._asked: set[str] = set()

    def ask(self, client: Client, requests: list[Json]) -> None:
        """Show a form for each request, once. It stays open when the call has returned."""
        fresh = [each for each in requests if each["id"] not in self._asked]
        self._asked.update(each["id"] for each in fresh)
        if fresh and client.calls_again:
            raise InputNeeded({each["id"]: _form(each) for each in fresh})
        for request in fresh:
            self._background.start_soon(self._elicit, client, request)

    async def hear(self, client: Client) -> None:
        """Act on the answers that a repeated call brings."""
        for request_id in self._asked.intersection(client.answers):
            await self._answer(request_id, client.answers[request_id])

    async def _elicit(self, client: Client, request: Json) -> None:
        left = request["expires"] - time.time()
        answer = await client.request(_form(request), types.ElicitResult, left)
        await self._answer(request["id"], answer)

    async def _answer(self, request_id: str, answer: object) -> None:
        """A form that was only dismissed leaves the request open for another door."""
        match answer:
            case types.ElicitResult(action="accept", content={"answer": str(choice)}):
                verdict = _ANSWERS.get(choice)
            case types.ElicitResult(action="decline"):
                verdict = _ANSWERS["deny"]
            case _:
                verdict = None
        if verdict is not None:
            with suppress(SageError):  # it has expired, or was answered elsewhere
                await call_async(self._caller, "approve", {"request": request_id, **verdict})


def _form(request: Json) -> types.ElicitRequest:
    message = f"{request['agent']} asks to use {request['tool']} in {request['cwd']}:\n\n"
    field = {"type": "string", "title": "Answer", "enum": ["allow", "deny"]}
    if request.get("rule"):
        field |= {
            "enum": list(_ANSWERS),
            "description": "always allows this command in the whole project from now on",
        }
    return types.ElicitRequest(
        params=types.ElicitRequestFormParams(
            message=printable(message + (asked(request) or "\n".join(request["paths"]))),
            requested_schema={
                "type": "object",
                "properties": {"answer": field},
                "required": ["answer"],
            },
        )
    )
