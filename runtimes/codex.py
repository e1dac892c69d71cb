"""Codex, through its app-server: JSON-RPC on stdio, which has steering and approvals."""

import re
import shlex
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import anyio
import orjson

from sage_core.base.json import Json
from sage_core.process.children import Child
from sage_core.protocol import events
from sage_core.runtime import Agent, Request, ResumeLost, SageError, Turn, Unavailable

PROGRAM = "codex"
LIVE_STEER = True

OUTAGES = r"LimitExceeded|Overloaded|Unavailable|internalServer|Code\":(null|429|5\d\d)"
SHELLS = r"(/usr|/usr/local|/opt/homebrew)?/bin/(ba|z)?sh"

# Codex has no tool that reads a file, so commands that can do nothing else count as reads.
WORD = r"""([\w./,:=@+%-]+|'[^']*'|"[^"$`\\]*")"""
SED = r"sed -n '\d+,\d+p'( [\w./][\w./-]*)*"
READ = rf"((cat|head|tail|ls|nl|wc|pwd|grep|rg)( {WORD})*|{SED})"
READS = rf"(?s)(?!.*--(pre|hostname-bin)){READ}( (\||&&) {READ})*"


async def start(agent: Agent) -> None:
    agent.which(PROGRAM, "npm install -g @openai/codex")


async def inject(turn: Turn) -> None:
    async with turn.spawn([PROGRAM, "app-server", *turn.agent.args]) as child:
        child.grace = 0.3  # it saves the thread before it ends a turn, then idles for two seconds
        await Session(turn, child).run()


def settings(turn: Turn, own: Json) -> Json:
    """A thread's settings, over the user's `own`. Each resume restates them; none is saved."""
    server = asdict(turn.mcp) | {
        "env_vars": list(turn.agent.env),  # by name: children need keys that Codex would withhold
        "default_tools_approval_mode": "approve",
        "startup_timeout_sec": 60,
    }
    config: Json = {} if turn.agent.permissions == "full" else guards(own)
    config |= {"mcp_servers.sage": server, "mcp_optional_startup_grace_ms": 60_000}
    common = {"model": turn.agent.model, "approvalsReviewer": "user", "config": config}
    if turn.agent.permissions != "read-only":
        # "untrusted" asks about every command and edit. A sandbox would break those approved.
        policy = "never" if turn.agent.permissions == "full" else "untrusted"
        return common | {"approvalPolicy": policy, "sandbox": "danger-full-access"}
    # The user's own allow rules lift a command out of the sandbox, unless it denies some path.
    (sealed := turn.scratch / "sealed").mkdir(exist_ok=True)
    config["permissions.sage.filesystem"] = {":root": "read", str(sealed): "deny"}
    config["default_permissions"] = "sage"
    return common | {"approvalPolicy": "on-request"}


def guards(own: Json) -> Json:
    """Settings that make the tools of the user's MCP servers ask, even those marked read-only."""
    config: Json = {"apps._default.default_tools_approval_mode": "prompt"}
    for name, server in (own.get("mcp_servers") or {}).items():
        if name != "sage":
            tools = {tool: {"approval_mode": "prompt"} for tool in server.get("tools") or ()}
            config[f"mcp_servers.{name}.tools"] = tools
            config[f"mcp_servers.{name}.default_tools_approval_mode"] = "prompt"
    return config


class Session:
    """One run of the server, for one thread. A steer that comes too late starts another turn."""

    def __init__(self, turn: Turn, child: Child) -> None:
        self.turn = turn
        self.child = child
        self.messages = child.json_lines()
        self.tasks = anyio.create_task_group()
        self.thread = self.running = ""
        self.unread: list[str] = []
        self.edits: dict[str, list[str]] = {}
        self.speaking = False
        self.spent: Json = {}
        self.outcome: Json | None = None

    async def run(self) -> None:
        async with self.tasks:
            await self.open_thread()
            await self.begin(self.turn.prompt)
            self.tasks.start_soon(self.steer)
            while self.outcome is None or self.unread:
                if self.outcome is None:
                    await self.receive()
                else:
                    late, self.unread = self.unread, []
                    await self.begin("\n\n".join(late))
            self.tasks.cancel_scope.cancel()

    async def open_thread(self) -> None:
        await self.call("initialize", clientInfo={"name": "sage", "version": "1"})
        await self.child.send_json({"method": "initialized"})
        login = await self.call("account/read")
        if login.get("requiresOpenaiAuth") and not login.get("account"):
            raise SageError("codex is not logged in; run `codex login`")
        own = await self.call("config/read", cwd=str(self.turn.agent.workdir))
        given = settings(self.turn, own.get("config", {}))
        if resume := self.turn.resume:
            opened = await self.call("thread/resume", threadId=resume, excludeTurns=True, **given)
        else:
            opened = await self.call("thread/start", **given)
        self.thread = opened["thread"]["id"]

    async def begin(self, text: str) -> None:
        self.outcome = None
        given = [{"type": "text", "text": text}]
        cwd = str(self.turn.agent.workdir)
        begun = await self.call("turn/start", threadId=self.thread, input=given, cwd=cwd)
        self.running = begun["turn"]["id"]
        self.turn.emit(events.resume(self.thread))

    async def steer(self) -> None:
        async for text in self.turn.steers():
            self.unread.append(text)
            given = [{"type": "text", "text": text}]
            params = {"threadId": self.thread, "expectedTurnId": self.running, "input": given}
            await self.child.send_json({"id": "steer", "method": "turn/steer", "params": params})

    async def call(self, method: str, **params: object) -> Json:
        self.tasks.start_soon(
            self.child.send_json, {"id": method, "method": method, "params": params}
        )
        while (message := await self.receive()).get("id") != method:
            pass
        if error := message.get("error"):
            lost = method == "thread/resume" and "no rollout found" in error["message"]
            raise (ResumeLost if lost else SageError)(f"codex refused: {error['message']}")
        return dict(message["result"])

    async def receive(self) -> Json:
        message = await anext(self.messages, None)
        if message is None:
            await self.child.check()
            raise self.child.failure("ended without a result")
        match message:
            case {"id": key, "method": method}:
                self.tasks.start_soon(self.answer, key, method, message.get("params", {}))
            case {"method": method, "params": dict(params)}:
                self.record_work(method, params)
                if params.get("threadId") == self.thread:  # not one of its own sub-agents
                    self.record_talk(method, params)
        return message

    def record_talk(self, method: str, params: Json) -> None:
        emit = self.turn.emit
        match method, params:
            case "item/agentMessage/delta", {"delta": text}:
                self.speaking = True
                emit(events.token(text))
            case "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta", {"delta": text}:
                emit(events.thinking(text))
            case "item/completed", {"item": {"type": "agentMessage", "text": text}}:
                if not self.speaking:  # never streamed
                    emit(events.token(text))
                self.end_message()
            case "item/completed", {"item": {"type": "userMessage", "content": [{"text": text}]}}:
                if text in self.unread:
                    self.unread.remove(text)
            case "error", {"willRetry": True, "error": error}:
                if self.speaking:  # it will say it all again
                    self.end_message()
                emit(events.error(error["message"]))
            case "turn/completed", {"turn": {"status": "completed"} as outcome}:
                self.outcome = outcome
            case "turn/completed", {"turn": outcome}:
                raise failure(outcome.get("error") or {"message": outcome["status"]})

    def end_message(self) -> None:
        self.speaking = False
        self.turn.emit(events.message_complete())

    def record_work(self, method: str, params: Json) -> None:
        emit = self.turn.emit
        match method, params:
            case "item/started", {"item": item} if use := tool_use(item):
                self.edits[item["id"]] = use[1].get("paths", [])
                emit(events.tool_call(item["id"], *use))
            case "item/completed", {"item": item} if use := tool_use(item):
                failed = item.get("status") in ("failed", "declined")
                emit(events.tool_result(item["id"], use[0], output(item), failed=failed))
            case "thread/tokenUsage/updated", {"threadId": thread, "tokenUsage": usage}:
                replayed = thread == self.thread and params["turnId"] != self.running
                if not replayed and self.spent.get(thread) != usage["total"]:
                    emit(events.usage(usage["last"]["inputTokens"], usage["last"]["outputTokens"]))
                self.spent[thread] = usage["total"]

    async def answer(self, key: object, method: str, params: Json) -> None:
        reply: Json = {"error": {"code": -32601, "message": "sage does not answer this request"}}
        if request := self.describe(method, params):
            verdict = "accept" if await self.turn.ask(request) else "decline"
            reply = {"result": {"action" if "elicitation" in method else "decision": verdict}}
        await self.child.send_json({"id": key, **reply})

    def describe(self, method: str, params: Json) -> Request | None:
        match method, params:
            case "item/commandExecution/requestApproval", {"command": str(wrapped)}:
                workdir = self.turn.agent.workdir
                return command_request(wrapped, workdir / (params.get("cwd") or ""), workdir)
            case "item/fileChange/requestApproval", {"itemId": key} if self.edits.get(key):
                paths = self.edits[key]
                return Request("apply_patch", f"edit {', '.join(paths)}", "edit", paths)
            case "mcpServer/elicitation/request", {"_meta": {"codex_approval_kind": _}}:
                return Request(params["serverName"], params["message"], "other")
        return None


def command_request(wrapped: str, cwd: Path, workdir: Path) -> Request:
    """The model chooses each command's folder, so one outside the workdir is spelled out."""
    command = unwrap(wrapped)
    inside = cwd.resolve().is_relative_to(workdir.resolve())
    shown = command if inside else f"cd {shlex.quote(str(cwd))} && {command}"
    if not re.fullmatch(READS, command):
        return Request("shell", shown)
    # Any word may be a path, or an option with one attached.
    words = (re.sub(r"^(--[\w-]+=|-\w+)", "", word) for word in shlex.split(command))
    return Request("shell", shown, "read", [str(cwd / word) for word in words])


def unwrap(command: str) -> str:
    """The model's own command, out of the `bash -lc '...'` that Codex puts around it."""
    match shlex.split(command):
        case [shell, "-c" | "-lc", script] if re.fullmatch(SHELLS, shell):
            return script
    return command


def tool_use(item: Json) -> tuple[str, Json] | None:
    match item:
        case {"type": "commandExecution", "command": command}:
            return "shell", {"command": unwrap(command)}
        case {"type": "fileChange", "changes": changes}:
            ends = [(change["path"], change["kind"].get("move_path")) for change in changes]
            return "apply_patch", {"paths": [path for pair in ends for path in pair if path]}
        case {"type": "mcpToolCall", "server": server, "tool": tool}:
            return f"mcp__{server}__{tool}", item.get("arguments") or {}
        case {"type": "collabAgentToolCall", "tool": tool}:
            return tool, {"prompt": item.get("prompt")}
        case {"type": "webSearch"}:
            return "web_search", {"query": item.get("query")}
    return None


def output(item: Json) -> str:
    match item:
        case {"aggregatedOutput": str(text)} | {"error": {"message": str(text)}}:
            return text
        case {"changes": changes, "status": "completed"}:
            return "".join(change["diff"] for change in changes)
        case {"result": {"content": parts}}:
            return "\n".join(part.get("text", "") for part in parts)
    return "declined" if item.get("status") == "declined" else ""


def failure(error: Json) -> SageError:
    said, kind = error["message"], orjson.dumps(error.get("codexErrorInfo")).decode()
    with suppress(ValueError, LookupError, TypeError):  # it may be the server's whole answer
        said = orjson.loads(said)["error"]["message"]
    if re.search(r"unauthorized|:401", kind):
        return SageError(f"codex is not logged in ({said}); run `codex login`")
    return (Unavailable if re.search(OUTAGES, kind) else SageError)(f"codex failed: {said}")
