"""The client's side of the Agent Client Protocol: one turn of any agent that speaks it."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import anyio
import orjson

from sage_core.base.errors import ResumeLost, SageError
from sage_core.base.json import Json
from sage_core.process.children import GRACE, Child
from sage_core.protocol import events
from sage_core.runtime import Request, Turn
from sage_core.runtime.failures import diagnose

_STARTUP = 120
"""Seconds for the first answer. `npx` may have to download the agent."""
_LINGER = 0.5
"""Seconds to leave after the result. An agent that runs an MCP server may never do so."""
_AUTH_REQUIRED = -32000
_OWN_TOOL = re.compile(r"(mcp_+)?sage(_+|[./]|: ?)[a-z]+")
_STOPS = {
    "max_tokens": "ran past the model's limit on tokens; send less, or use a new agent",
    "max_turn_requests": "reached its limit on steps in one turn; send a message to go on",
    "refusal": "refused the task",
    "cancelled": "cancelled the turn itself",
}


class Client:
    """Runs a turn. A subclass says how its vendor's tool calls depart from the standard."""

    def __init__(self, turn: Turn, name: str, login: str) -> None:
        self.turn = turn
        self.name = name
        self.login = login
        self.session = ""
        self.speaking = False
        self._calls: dict[str, Json] = {}
        self._shown: dict[str, str] = {}
        self._ended: set[str] = set()
        self._live = False  # until the prompt, updates only replay an old conversation
        self._answered = False  # the last thing that it did was to speak, or a call that worked
        self._cost: float | None = None

    def tool(self, call: Json) -> str:
        """The name of the tool behind a call."""
        return str(call.get("name") or call.get("kind") or "tool")

    async def allows(self, call: Json) -> bool:
        if call.get("kind", "other") == "other" and _OWN_TOOL.fullmatch(self.tool(call)):
            return True
        for request in self.requests(call):
            if not await self.turn.ask(request):
                return False
        return True

    def requests(self, call: Json) -> list[Request]:
        """What must be allowed for a call to go ahead."""
        tool, kind, given = self.tool(call), call.get("kind"), self.arguments(call)
        if kind == "execute" and isinstance(given.get("command"), str):
            return [Request(tool, given["command"])]
        paths = self.paths(call)
        if kind in ("edit", "delete", "move") and paths:
            return [Request(tool, f"{kind} {', '.join(paths)}", "edit", paths)]
        about = f"{tool} {orjson.dumps(given).decode()}" if given else tool
        if kind in ("read", "search"):
            return [Request(tool, about, "read", paths or ["/"])]  # unnamed, it may be anywhere
        return [Request(tool, about, "other", paths)]

    def arguments(self, call: Json) -> Json:
        if isinstance(given := call.get("rawInput"), dict):
            return given
        return {"title": call["title"]} if call.get("title") else {}

    def paths(self, call: Json) -> list[str]:
        """The files that a call touches."""
        places = (*call.get("locations", ()), *call.get("content", ()))
        return list(dict.fromkeys(place["path"] for place in places if "path" in place))

    def output(self, call: Json) -> str:
        """What a tool gave back, as text."""
        parts = []
        for item in call.get("content") or ():
            match item:
                case {"type": "content", "content": {"text": str(text)}}:
                    parts.append(text)
                case {"type": "diff", "path": path}:
                    parts.append(f"edited {path}")
        if parts or (raw := call.get("rawOutput")) is None:
            return "\n".join(parts)
        return raw if isinstance(raw, str) else orjson.dumps(raw).decode()

    async def run(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, model: str | None = None
    ) -> None:
        """Start the agent, open its session, choose `model` in it, and see the prompt through."""
        with anyio.CancelScope() as patience:
            async with self.turn.spawn(argv, env) as self.child:
                try:
                    await self._converse(model)
                finally:
                    self.child.close_stdin()
                patience.deadline = anyio.current_time() + _LINGER
                await self.child.wait()

    async def _converse(self, model: str | None) -> None:
        import acp  # takes a second, which the agent spends on starting

        wire = _Wire(self.child, self)
        async with acp.connection.Connection(self._serve, wire) as self._connection:
            try:
                session = await self._open()
                if model:
                    await self._choose(model, session)
                await self._prompt()
            except acp.RequestError as error:
                raise self._explain(error.code, str(error), error.data) from None
            except ConnectionError:
                raise wire.fault or await self._gone() from None

    async def _send(self, method: str, **params: object) -> Json:
        return await self._connection.send_request(method, params) or {}

    async def _open(self) -> Json:
        import acp

        with anyio.move_on_after(_STARTUP) as waiting:
            hello = await self._send(
                "initialize", protocolVersion=acp.PROTOCOL_VERSION, clientCapabilities={}
            )
        if waiting.cancelled_caught:
            raise self.child.failure("did not answer in ACP; run it by hand to see what it wants")
        mcp = self.turn.mcp
        variables = [{"name": name, "value": value} for name, value in mcp.env.items()]
        server = {"name": "sage", "command": mcp.command, "args": mcp.args, "env": variables}
        place = {"cwd": str(self.turn.agent.workdir), "mcpServers": [server]}
        able = hello.get("agentCapabilities") or {}
        resumes = (able.get("sessionCapabilities") or {}).get("resume") is not None
        if self.turn.resume:
            self.session = self.turn.resume
            method = "session/resume" if resumes else "session/load"
            try:
                session = await self._send(method, sessionId=self.session, **place)
            except acp.RequestError as error:  # agents agree on no code for "it is gone"
                if error.code == _AUTH_REQUIRED:
                    raise
                raise ResumeLost(f"{self.name} cannot load the conversation: {error}") from None
        else:
            session = await self._send("session/new", **place)
            self.session = session["sessionId"]
        if resumes or able.get("loadSession"):
            self.turn.emit(events.resume(self.session))
        return session

    async def _choose(self, model: str, session: Json) -> None:
        for option in session.get("configOptions") or ():
            if option.get("category") == "model":
                choice = {"configId": option["id"], "value": model}
                await self._send("session/set_config_option", sessionId=self.session, **choice)
                return
        if not session.get("models"):
            raise SageError(f"{self.name} offers no choice of model; name one in its arguments")
        await self._send("session/set_model", sessionId=self.session, modelId=model)

    async def _prompt(self) -> None:
        text = self.turn.prompt
        if text.lstrip().startswith(("/", "$")):  # or the agent takes it for a command of its own
            text = f"Task:\n{text}"
        self._live = True
        blocks = [{"type": "text", "text": text}]
        reply = asyncio.create_task(
            self._send("session/prompt", sessionId=self.session, prompt=blocks)
        )
        result: Json = {}
        try:
            result = await asyncio.shield(reply)
        finally:
            if not reply.done():
                with anyio.move_on_after(GRACE / 2, shield=True), suppress(Exception):
                    about = {"sessionId": self.session}
                    await self._connection.send_notification("session/cancel", about)
                    result = await reply
                reply.cancel()
            self._live = False
            self.end_message()
            for key in self._shown:
                self._end(self._calls[key], "the call did not complete")
            self._spend(result.get("usage") or {})
        if (reason := result.get("stopReason")) != "end_turn":
            raise SageError(f"{self.name} {_STOPS.get(str(reason), f'stopped with {reason!r}')}")
        if not self._answered:
            after = " after a call that failed or was denied" if self._shown else ""
            raise SageError(f"{self.name} stopped with no answer{after}; send a message to go on")

    async def _serve(self, method: str, params: Any, is_notification: bool) -> Json | None:
        from acp import RequestError

        if is_notification:
            return None
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        call = self._track(params["toolCall"])
        self._show(call)
        # Never "always": the agent would save that in the user's own settings.
        wanted = "allow_once" if await self.allows(call) else "reject_once"
        for option in params["options"]:
            if option["kind"] == wanted:
                return {"outcome": {"outcome": "selected", "optionId": option["optionId"]}}
        return {"outcome": {"outcome": "cancelled"}}

    def notice(self, update: Json) -> None:
        """Turn a `session/update` into events."""
        if not self._live:
            return
        match update:
            case {"sessionUpdate": "agent_message_chunk", "content": {"text": str(text)}} if text:
                self.speaking = self._answered = True
                self.turn.emit(events.token(text))
            case {"sessionUpdate": "agent_thought_chunk", "content": {"text": str(text)}} if text:
                self.turn.emit(events.thinking(text))
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str()}:
                call = self._track(update)
                if call.get("status", "pending") != "pending":  # its input is whole by now
                    self._show(call)
                status, output = call.get("status"), self.output(update)
                # Some agents mark a call failed first, and only then say why.
                if status == "completed" or (status == "failed" and output):
                    self._end(call, output or self.output(call))
            case {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": amount}}:
                self._cost = amount

    def _track(self, update: Json) -> Json:
        """A call as it now stands: each update holds only what has changed."""
        call = self._calls.setdefault(update["toolCallId"], {})
        if not call and re.fullmatch(r"[\w.-]+", title := update.get("title") or ""):
            call["name"] = title  # many agents begin with the tool's name as the title
        call |= {field: value for field, value in update.items() if value is not None}
        return call

    def _show(self, call: Json) -> None:
        if (key := call["toolCallId"]) not in self._shown:
            self.end_message()
            self._answered = False
            self._shown[key] = self.tool(call)
            self.turn.emit(events.tool_call(key, self._shown[key], self.arguments(call)))

    def _end(self, call: Json, output: str) -> None:
        if (key := call["toolCallId"]) not in self._ended:
            self._ended.add(key)
            failed = call.get("status") != "completed"
            self._answered |= not failed
            self.turn.emit(events.tool_result(key, self._shown[key], output, failed=failed))

    def end_message(self) -> None:
        if self.speaking:
            self.speaking = False
            self.turn.emit(events.message_complete())

    def _spend(self, usage: Json) -> None:
        """Tokens are given for the turn, but cost for the whole session."""
        cost = None
        if self._cost is not None:
            ledger = self.turn.agent.state / "cost.json"
            before = 0.0
            with suppress(OSError, ValueError):
                before = orjson.loads(ledger.read_bytes()).get(self.session, 0.0)
            ledger.write_bytes(orjson.dumps({self.session: self._cost}))
            cost = self._cost - before if self._cost >= before else self._cost
        if usage.get("inputTokens") or usage.get("totalTokens") or cost:
            output = (usage.get("outputTokens") or 0) + (usage.get("thoughtTokens") or 0)
            with_cached = (usage.get("totalTokens") or 0) - output
            sent = max(usage.get("inputTokens") or 0, with_cached)
            self.turn.emit(events.usage(sent, output, cost or None))

    def _explain(self, code: int, message: str, data: object) -> SageError:
        said = message.removeprefix("Internal error: ")
        if isinstance(data, dict) and str(data.get("details", "")) not in said:
            said = f"{said}: {data['details']}"
        status = 401 if code == _AUTH_REQUIRED else code
        return diagnose(self.name, said, self.login, status)

    async def _gone(self) -> SageError:
        with anyio.move_on_after(GRACE):
            await self.child.check()
        return self.child.failure("ended without a result")


class _Wire:
    """A child's pipes as the library's transport. Updates are taken here, and so in order."""

    def __init__(self, child: Child, client: Client) -> None:
        self.fault: Exception | None = None
        self._child = child
        self._client = client
        self._messages = child.json_lines()

    async def send(self, message: Json) -> None:
        await self._child.send_json(message)

    async def receive(self) -> Json | None:
        try:
            async for message in self._messages:
                match message:
                    case {"method": "session/update", "params": {"update": dict(update)}}:
                        self._client.notice(update)
                    case {"jsonrpc": _}:
                        return message
        except Exception as error:  # the library would only log it
            self.fault = error
        return None

    async def close(self) -> None:
        """The pipes are the child's to close."""
