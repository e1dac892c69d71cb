"""What Claude Code needs inside sage's sandbox."""

import sys
from contextlib import suppress
from pathlib import Path

import orjson

from sage_core.runtime import Agent, Footprint, Json

_SERVICES = ("api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai")
_SETTINGS = (
    *("settings.json", "settings.local.json", "CLAUDE.md", "rules", "agents", "commands"),
    *("skills", "hooks", "plugins", "output-styles", "local"),
)


def footprint(agent: Agent) -> Footprint:
    moved = agent.env.get("CLAUDE_CONFIG_DIR")
    home = moved or "~/.claude"
    env = {**agent.env, **_settings(Path(home, "settings.json").expanduser()).get("env", {})}
    urls = [env[name] for name in env if name.startswith("ANTHROPIC_") and name.endswith("_URL")]
    keychain = ["~/Library/Keychains"] if sys.platform == "darwin" else []
    return Footprint(
        hosts=[*_SERVICES, *urls],
        variables=["ANTHROPIC_*", "CLAUDE_*"],
        private=[home, f"{moved or '~'}/.claude.json"],
        read=[*keychain, *(f"{home}/{name}" for name in _SETTINGS)],
        write=[f"{home}/projects/", f"{home}/.credentials.json"],
        env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},  # each host would be a request
    )


def _settings(path: Path) -> Json:
    with suppress(OSError, ValueError, TypeError):  # Claude Code itself says what is wrong with it
        return dict(orjson.loads(path.read_text("utf-8-sig")))
    return {}
