"""Gemini CLI, over ACP."""

from contextlib import suppress
from pathlib import Path

from sage_core.base.json import Json
from sage_core.runtime import Agent, SageError, Turn, events
from sage_core.runtime.acp import Client

PROGRAM = "gemini"

POLICY = """
[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "web_fetch"]
argsPattern = "."  # or it would still run the commands that it thinks harmless
decision = "ask_user"
priority = 999

[[rule]]
toolName = "*"
mcpName = "*"
decision = "ask_user"
priority = 999
"""
"""It outranks what the user's own settings let through."""


class Gemini(Client):
    broken = False
    """Whether a reply broke off and was never made good. Gemini calls that a normal end."""

    def notice(self, update: Json) -> None:
        match update:
            case {"sessionUpdate": "agent_thought_chunk", "_meta": {"retry": True}}:
                self.broken = True
                self.end_message()
            case {"sessionUpdate": "usage_update"} if self.speaking:  # it comes as a reply ends
                self.broken = False
            case {"sessionUpdate": "tool_call"}:
                self.broken = False
        super().notice(update)

    def tool(self, call: Json) -> str:
        return str(call["toolCallId"]).rpartition("__")[0] or super().tool(call)

    def arguments(self, call: Json) -> Json:
        if call.get("kind") == "execute" and "title" in call:
            return {"command": call["title"]}
        if len(paths := self.paths(call)) == 1:
            return {"path": paths[0]}
        return super().arguments(call)


async def start(agent: Agent) -> None:
    agent.which(PROGRAM, "npm install -g @google/gemini-cli")


async def inject(turn: Turn) -> None:
    agent = turn.agent
    argv = [PROGRAM, "--acp", "--approval-mode=default"]
    if agent.model:
        argv.append(f"--model={agent.model}")
    if agent.permissions != "full":
        (policy := turn.scratch / "policy.toml").write_text(POLICY)
        argv.append(f"--admin-policy={policy}")
    if agent.permissions == "read-only":  # no policy makes a server ask that the user trusts
        argv.append("--allowed-mcp-server-names=sage")
    # Only a trusted folder gets MCP servers and GEMINI.md, but trust also runs the folder's hooks.
    if agent.permissions == "full" or not any(
        (agent.workdir / settings).exists() for settings in (".gemini", ".env")
    ):
        argv.append("--skip-trust")
    client = Gemini(turn, PROGRAM, "run `gemini` to log in, or set GEMINI_API_KEY")
    await client.run([*argv, *agent.args], _login(agent))
    if client.broken:
        raise SageError("gemini gave up on a reply that kept breaking off; try again")
    if "untrusted folder" in client.child.stderr:
        turn.emit(
            events.error(
                "gemini does not trust this folder, so it ran without GEMINI.md and MCP servers; "
                "run `gemini` there to trust it, or give the agent the argument --skip-trust"
            )
        )


def _login(agent: Agent) -> dict[str, str]:
    """With a key in the environment and no method chosen, Gemini would refuse to resume."""
    home = agent.env.get("GEMINI_CLI_HOME") or agent.env.get("HOME", "")
    with suppress(OSError):
        if b'"selectedType"' in Path(home, ".gemini", "settings.json").read_bytes():
            return {}
    vertex = agent.env.get("GOOGLE_GENAI_USE_VERTEXAI") == "true"
    return {"GEMINI_CLI_AUTH_OVERRIDE": "vertex-ai" if vertex else "gemini-api-key"}
