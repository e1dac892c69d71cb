"""Claude Code, over stream-json in both directions: prompts and answers in, events out."""

import math
import os
import re
import uuid

import anyio
import orjson

from sage_core.base.json import Json
from sage_core.process.children import Child
from sage_core.protocol import events
from sage_core.runtime import Agent, Request, ResumeLost, SageError, Turn, Unavailable

PROGRAM = "claude"
LIVE_STEER = True

BACKGROUND_PATIENCE = 600
"""Seconds that a finished answer waits for its background work, which may be a server."""

COMMANDS = ["Bash", "PowerShell", "Monitor"]
EDITS = ["Edit", "Write", "NotebookEdit"]
SEARCHES = ["Glob", "Grep"]
OWN_TOOL = r"mcp__sage__[a-z]+"
OTHERS = ["WebFetch", "EnterWorktree", "Agent(isolation:worktree)", "CronCreate", "mcp__*"]
# An "ask" rule outranks what the user's settings allow, so the agent's level has the last word.
SETTINGS = {
    "permissions": {"ask": COMMANDS + EDITS + SEARCHES + OTHERS},
    "sandbox": {"autoAllowBashIfSandboxed": False},
}
FLAGS = """--print --verbose --input-format stream-json --output-format stream-json
--include-partial-messages --replay-user-messages --permission-mode default
--permission-prompt-tool stdio --allowedTools Glob,Grep
--disallowedTools AskUserQuestion,EnterPlanMode"""
OUTAGES = ("rate_limit", "overloaded", "server_error", "billing_error")
IN = """input_tokens cache_read_input_tokens cache_creation_input_tokens
inputTokens cacheReadInputTokens cacheCreationInputTokens"""
OUT = "output_tokens outputTokens"


async def start(agent: Agent) -> None:
    agent.which(PROGRAM, "npm install -g @anthropic-ai/claude-code")


async def inject(turn: Turn) -> None:
    servers = {"mcpServers": {"sage": turn.mcp}}
    argv = [PROGRAM, *FLAGS.split(), "--mcp-config", orjson.dumps(servers).decode()]
    argv += ["--settings", orjson.dumps(SETTINGS).decode()]
    argv += [f"--model={turn.agent.model}"] if turn.agent.model else []
    argv += [f"--resume={turn.resume}"] if turn.resume else []
    async with turn.spawn([*argv, *turn.agent.args]) as child:
        await Session(turn, child).run()


class Session:
    """One run of the CLI. A late steer or background work makes it give several results."""

    def __init__(self, turn: Turn, child: Child) -> None:
        self.turn = turn
        self.child = child
        self.transcript = Transcript(turn)
        self.unread: set[str] = set()
        self.background = False

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            ending = group.cancel_scope
            group.start_soon(self.speak)
            async for line in self.child.json_lines():
                self.transcript.add(line)
                match line:
                    case {"type": "system", "subtype": "init"}:
                        ending.deadline = math.inf
                    case {"subtype": "background_tasks_changed", "tasks": tasks}:
                        self.background = any(not task.get("ambient") for task in tasks)
                    case {"type": "user", "isReplay": True, "uuid": key}:
                        self.unread.discard(key)
                    case {"type": "control_request", "request_id": key, "request": request}:
                        group.start_soon(self.answer, key, request)
                    case {"type": "result", "is_error": True}:
                        raise failure(line, self.transcript.trouble)
                    case {"type": "result"} if not (self.unread or line.get("queued_turn_count")):
                        patience = BACKGROUND_PATIENCE if self.background else 0
                        ending.deadline = anyio.current_time() + patience
            if ending.deadline == math.inf:
                await self.child.check()
                raise self.child.failure("ended without a result")
            ending.cancel()

    async def speak(self) -> None:
        async def say(text: str, key: str) -> None:
            message = {"role": "user", "content": text}
            await self.child.send_json({"type": "user", "uuid": key, "message": message})

        await say(self.turn.prompt, str(uuid.uuid4()))
        async for steer in self.turn.steers():
            self.unread.add(key := str(uuid.uuid4()))
            await say(steer, key)

    async def answer(self, key: str, request: Json) -> None:
        response: Json = {"subtype": "error", "error": "sage does not answer this request"}
        if request.get("subtype") == "can_use_tool":
            tool, given = request["tool_name"], request["input"]
            verdict = {"behavior": "deny", "message": "The user has not permitted this."}
            if re.fullmatch(OWN_TOOL, tool) or await self.turn.ask(describe(tool, given)):
                verdict = {"behavior": "allow", "updatedInput": given}
            response = {"subtype": "success", "response": verdict}
        response["request_id"] = key
        await self.child.send_json({"type": "control_response", "response": response})


class Transcript:
    """Turns the CLI's lines into the history's events."""

    def __init__(self, turn: Turn) -> None:
        self.emit = turn.emit
        self.tools: dict[str, str] = {}
        self.speaking = False
        self.trouble = ""
        self.billed: list[Json] = []

    def add(self, line: Json) -> None:
        match line:
            case {"type": "stream_event", "event": event} if not line.get("parent_tool_use_id"):
                self.add_delta(event)
            case {"type": "assistant", "error": str(kind)}:
                self.trouble = kind
            case {"type": "assistant" | "user", "message": {"content": list(blocks)}}:
                own = line["type"] == "assistant" and not line.get("parent_tool_use_id")
                for block in blocks:
                    self.add_block(block, own)
            case {"type": "system", "subtype": "init", "session_id": conversation}:
                self.emit(events.resume(conversation))
            case {"type": "system", "subtype": "api_retry", "error": kind}:
                self.emit(events.error(f"the model's server failed ({kind}); trying again"))
            case {"type": "result"}:
                self.end_message()
                self.settle(line)

    def add_delta(self, event: Json) -> None:
        match event:
            case {"delta": {"type": "text_delta", "text": text}}:
                self.speaking = True
                self.emit(events.token(text))
            case {"delta": {"type": "thinking_delta", "thinking": text}} if text:
                self.emit(events.thinking(text))
            case {"type": "message_delta", "usage": usage}:
                self.billed.append(usage)
                self.emit(events.usage(count([usage], IN), count([usage], OUT)))
            case {"type": "message_start" | "message_stop"}:
                self.end_message()

    def add_block(self, block: Json, own: bool) -> None:
        match block:
            case {"type": "text", "text": text} if own and not self.speaking:  # never streamed
                self.emit(events.token(text))
                self.emit(events.message_complete())
            case {"type": "tool_use", "id": key, "name": name, "input": given}:
                self.end_message()
                self.tools[key] = name
                self.emit(events.tool_call(key, name, given))
            case {"type": "tool_result", "tool_use_id": key}:
                text = block.get("content") or ""
                if isinstance(text, list):
                    text = "\n".join(part.get("text", f"[{part.get('type')}]") for part in text)
                failed = bool(block.get("is_error"))
                self.emit(events.tool_result(key, self.tools.pop(key, ""), text, failed=failed))

    def end_message(self) -> None:
        if self.speaking:
            self.speaking = False
            self.emit(events.message_complete())

    def settle(self, result: Json) -> None:
        """Add the cost, and the tokens that no stream showed, such as its own sub-agents'."""
        # `total_cost_usd` will not do: it runs on from the conversation's earlier turns.
        models = result.get("model_usage_since_last_result", {}).values()
        totals = list(models) or [result.get("usage", {})]
        costs = [each.get("costUSD") for each in models if each.get("costBasis") != "unknown"]
        cost = sum(costs) if models and len(costs) == len(models) else None
        unseen = [max(0, count(totals, kind) - count(self.billed, kind)) for kind in (IN, OUT)]
        if cost or any(unseen):
            self.emit(events.usage(unseen[0], unseen[1], cost))
        self.billed.clear()


def count(usages: list[Json], names: str) -> int:
    return sum(usage.get(name) or 0 for usage in usages for name in names.split())


def describe(tool: str, given: Json) -> Request:
    path = given.get("file_path") or given.get("notebook_path") or given.get("path")
    if tool in COMMANDS and "command" in given:
        return Request(tool, given["command"])
    if path and tool in (*EDITS, "Read"):
        return Request(tool, f"{tool} {path}", "edit" if tool in EDITS else "read", [path])
    if tool in SEARCHES:
        place = os.path.join(path or ".", given["pattern"] if tool == "Glob" else "")
        return Request(tool, f"{tool} {place}", "read", [place])
    return Request(tool, f"{tool} {orjson.dumps(given).decode()}", "other")


def failure(result: Json, trouble: str) -> SageError:
    said = "; ".join(result.get("errors") or []) or result.get("result") or result["subtype"]
    if said.startswith("No conversation found"):
        return ResumeLost(said)
    if said.startswith("Prompt is too long"):
        said = "the prompt does not fit its model's context; put the bulk in a file, and name that"
    if trouble == "authentication_failed":
        way_out = "run `claude auth login`, or set ANTHROPIC_API_KEY"
        return SageError(f"claude is not logged in ({said}); {way_out}")
    return (Unavailable if trouble in OUTAGES else SageError)(f"claude failed: {said}")
