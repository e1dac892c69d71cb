"""Cline, over ACP. That mode leaves out its saved provider, MCP servers and usage."""

import re
import time
from dataclasses import asdict
from pathlib import Path

import orjson

from sage_core.base.json import Json
from sage_core.runtime import Agent, Request, Turn, events
from sage_core.runtime.acp import Client

PROGRAM = "cline"

ACCOUNTS = ("cline", "cline-pass", "openai-codex")
"""The providers whose login ACP mode finds by itself."""
SUBAGENTS = ("spawn_agent", "ux_verifier", "subagent_")
"""Tools that start one of Cline's own sub-agents, which then asks for nothing."""
PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)")


class Cline(Client):
    def tool(self, call: Json) -> str:
        return str(call.get("title", "tool")).partition(": ")[0]

    async def allows(self, call: Json) -> bool:
        if self.tool(call).startswith(SUBAGENTS):
            return self.turn.agent.permissions == "full"
        return await super().allows(call)

    def requests(self, call: Json) -> list[Request]:
        match self.tool(call), call.get("rawInput"):
            case "run_commands", {"commands": [_, *_] as batch} if batch == _strings(batch):
                return [Request("run_commands", command) for command in batch]
            case "run_commands", _:  # it takes many other shapes, which no rule can be held to
                call = call | {"kind": "other"}
            case "apply_patch", _:
                call = call | {"kind": "edit"}
        return super().requests(call)

    def paths(self, call: Json) -> list[str]:
        match self.tool(call), call.get("rawInput"):
            case "apply_patch", {"input": str(patch)} | str(patch):
                return [path.strip() for path in PATCHED.findall(patch)]
            case "editor", {"path": str(path)}:
                return [path]
            case "read_files", given:
                return _strings(given)
            case "search_codebase", _:
                return ["."]
        return []

    def output(self, call: Json) -> str:
        raw = call.get("rawOutput")
        parts = raw if isinstance(raw, list) else [raw]
        if not all(isinstance(part, dict) and "result" in part for part in parts):
            return super().output(call)
        said = (part.get(field) for part in parts if part for field in ("result", "error"))
        return "\n".join(text for text in said if text and isinstance(text, str))


async def start(agent: Agent) -> None:
    agent.which(PROGRAM, "npm install -g cline")


async def inject(turn: Turn) -> None:
    agent = turn.agent
    env, saved_model = _provider(agent)
    env["CLINE_SESSION_BACKEND_MODE"] = "local"  # or tools run in a daemon that sage cannot stop
    # Cline reads one file of servers, and the user's may hold secrets that must not be copied.
    own = _read(_place(agent, "MCP_SETTINGS_PATH", "settings/cline_mcp_settings.json"))
    if not own.get("mcpServers"):
        servers = turn.scratch / "mcp.json"
        server = asdict(turn.mcp) | {"timeout": 120}  # or it drops one that starts slowly
        servers.write_bytes(orjson.dumps({"mcpServers": {"sage": server}}))
        env["CLINE_MCP_SETTINGS_PATH"] = str(servers)
    client = Cline(turn, PROGRAM, "run `cline auth`")
    began = time.time()
    try:
        await client.run([PROGRAM, "--acp", *agent.args], env, agent.model or saved_model)
    finally:
        _spend(turn, client.session, began)


def _strings(value: object) -> list[str]:
    """Every string in a tool's input, however it is nested."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for each in value for text in _strings(each)]
    return [value] if isinstance(value, str) else []


def _provider(agent: Agent) -> tuple[dict[str, str], str | None]:
    """The environment and the model that stand for the choice made in `cline auth`."""
    saved = _read(_place(agent, "PROVIDER_SETTINGS_PATH", "settings/providers.json"))
    provider = agent.env.get("CLINE_PROVIDER") or saved.get("lastUsedProvider")
    settings = saved.get("providers", {}).get(provider, {}).get("settings", {})
    model = agent.env.get("CLINE_MODEL") or settings.get("model")
    if not provider or provider in ACCOUNTS:
        return {"CLINE_MODEL": model or ""}, None
    key = agent.env.get("CLINE_API_KEY") or settings.get("apiKey") or " "  # a blank is "no key"
    return {"CLINE_PROVIDER": provider, "CLINE_API_KEY": key}, model


def _spend(turn: Turn, session: str, began: float) -> None:
    folder = _place(turn.agent, "SESSION_DATA_DIR", "sessions") / session
    spent = [
        message["metrics"]
        for transcript in folder.glob("*.messages.json")
        for message in _read(transcript).get("messages", ())
        if message.get("metrics") and message.get("ts", 0) >= began * 1000
    ]
    if spent:
        sent, received, cost = (
            sum(each.get(field, 0) for each in spent)
            for field in ("inputTokens", "outputTokens", "cost")
        )
        turn.emit(events.usage(sent, received, cost or None))


def _place(agent: Agent, variable: str, default: str) -> Path:
    """Where Cline keeps something. A variable can move it, or any folder above it."""
    home = agent.env.get("CLINE_DIR") or Path(agent.env.get("HOME", ""), ".cline")
    data = agent.env.get("CLINE_DATA_DIR") or Path(home, "data")
    return Path(agent.env.get(f"CLINE_{variable}") or Path(data, default))


def _read(path: Path) -> Json:
    try:
        return dict(orjson.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
