"""Cline, over ACP. That mode leaves out its saved provider, MCP servers and usage."""

import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import orjson

from sage_core.runtime import (
    Agent,
    Capabilities,
    Conversation,
    Footprint,
    Json,
    Request,
    Session,
    Turn,
    acp,
    events,
    unified_diff,
)

CAPABILITIES = Capabilities(program="cline", instructions=True, plan=True)
"""It says that it takes images, but passes only a prompt's text to its model."""

ACCOUNTS = ("cline", "cline-pass", "openai-codex")
"""The providers whose login ACP mode finds by itself."""
_SERVICES = ("api.cline.bot", "api.anthropic.com", "api.openai.com", "openrouter.ai")
_SETTINGS = ("global-settings.json", "cline_mcp_settings.json")
SUBAGENTS = ("spawn_agent", "ux_verifier", "subagent_")
"""Tools that start one of Cline's own sub-agents, which then asks for nothing."""
PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)")


class Cline(acp.Dialect):
    def tool(self, call: Json) -> str:
        return str(call.get("title", "tool")).partition(": ")[0]

    def escapes(self, call: Json) -> bool:
        return self.tool(call).startswith(SUBAGENTS)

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

    def diff(self, call: Json) -> str:
        match self.tool(call), call.get("rawInput"):
            case "apply_patch", {"input": str(patch)} | str(patch):
                return patch  # it has no line numbers, but reads as a diff
            case "editor", {"path": str(path), "new_text": str()}:
                before, after = _edited(_text_in(self.workdir, path), call["rawInput"])
                return unified_diff(path, before, after, self.workdir)
        return ""

    def output(self, call: Json) -> str:
        raw = call.get("rawOutput")
        parts = raw if isinstance(raw, list) else [raw]
        if not all(isinstance(part, dict) and {"result", "error"} & part.keys() for part in parts):
            return super().output(call)
        said = (part.get(field) for part in parts if part for field in ("result", "error"))
        return "\n".join(text for text in said if text and isinstance(text, str))


@dataclass
class ClineSession:
    session: acp.AcpSession

    async def turn(self, turn: Turn) -> None:
        began = time.time()
        try:
            await self.session.turn(turn)
        finally:
            _spend(turn, self.session.id, began)


def footprint(agent: Agent) -> Footprint:
    providers = _place(agent, "PROVIDER_SETTINGS_PATH", "settings/providers.json")
    saved = _read(providers).get("providers", {})
    chosen = [each.get("settings", {}).get("baseUrl") for each in saved.values()]
    home, data = agent.env.get("CLINE_DIR") or "~/.cline", _place(agent, "DATA_DIR", "")
    kept = (_place(agent, "SESSION_DATA_DIR", "sessions"), _place(agent, "DB_DATA_DIR", "db"))
    settings = (data / "settings" / name for name in _SETTINGS)
    return Footprint(
        hosts=[*_SERVICES, *filter(None, chosen)],
        refused=["data.cline.bot", "otel.cline.bot"],
        variables=["CLINE_*"],
        private=[f"{home}/", f"{data}/"],
        read=[*map(str, (providers, *settings)), f"{home}/rules", f"{home}/skills"],
        write=[f"{folder}/" for folder in kept],
    )


async def start(agent: Agent) -> None:
    agent.which("cline", "npm install -g cline")


@asynccontextmanager
async def open_session(conversation: Conversation) -> AsyncIterator[Session]:
    agent, mcp = conversation.agent, conversation.mcp
    env, saved_model = _provider(agent)
    env["CLINE_SESSION_BACKEND_MODE"] = "local"  # or tools run in a daemon that sage cannot stop
    # Cline reads one file of servers, and the user's may hold secrets that must not be copied.
    own = _read(_place(agent, "MCP_SETTINGS_PATH", "settings/cline_mcp_settings.json"))
    if not own.get("mcpServers"):
        servers = conversation.scratch / "mcp.json"
        server = asdict(mcp) | {"timeout": mcp.startup_seconds}
        servers.write_bytes(orjson.dumps({"mcpServers": {"sage": server}}))
        env["CLINE_MCP_SETTINGS_PATH"] = str(servers)
    dialect = Cline("cline", "run `cline auth`", agent.workdir)
    argv, model = ["cline", "--acp", *agent.args], agent.model or saved_model
    async with acp.connect(conversation, dialect, argv, env, model) as session:
        yield ClineSession(session)


def _text_in(workdir: Path, path: str) -> str | None:
    """A file outside the workdir is not read, or its text would reach the history unasked."""
    with suppress(OSError, ValueError, RuntimeError):
        file = (workdir / path).resolve()
        if file.is_relative_to(workdir.resolve()) and file.is_file():
            return file.read_text("utf-8", "replace")
    return None


def _edited(before: str | None, given: Json) -> tuple[str | None, str]:
    """A file before and after a call of `editor`, or only the part if the file lacks that."""
    old, new = given.get("old_text"), given["new_text"]
    if before is not None and isinstance(line := given.get("insert_line"), int):
        lines = before.split("\n")
        return before, "\n".join([*lines[: line - 1], new, *lines[line - 1 :]])
    if not isinstance(old, str):
        return before, new
    return (before, before.replace(old, new, 1)) if before and old in before else (old, new)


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
        sent, received, cached, cost = (
            sum(each.get(field, 0) for each in spent)
            for field in ("inputTokens", "outputTokens", "cacheReadTokens", "cost")
        )
        turn.emit(events.usage(sent, received, cost or None, cached_tokens=cached))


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
