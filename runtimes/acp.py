"""Any Agent Client Protocol agent, from an `[acp.NAME]` table in config.toml."""

import shutil

from sage_core.runtime import Agent, SageError, Turn
from sage_core.runtime.acp import Client


async def start(agent: Agent) -> None:
    command, env = agent.options.get("command"), agent.options.get("env", {})
    if not (isinstance(command, list) and command and all(isinstance(w, str) for w in command)):
        raise SageError(
            'an ACP agent needs a command: put `command = ["program", "acp"]` '
            "under [acp.NAME] in config.toml, and use NAME as the runtime"
        )
    if not (isinstance(env, dict) and all(isinstance(value, str) for value in env.values())):
        raise SageError(f"`env` for {command[0]} in config.toml must be a table of strings")
    if not shutil.which(command[0], path=agent.env.get("PATH")):
        raise SageError(
            f"{command[0]} is not on the PATH; install it, "
            "or add its folder to `path` in config.toml"
        )
    if agent.permissions != "full" and agent.options.get("asks") is not True:
        raise SageError(
            f"sage can hold {command[0]} to `{agent.permissions}` only if it asks before each "
            "edit and command; set it up to ask and add `asks = true` to its table in "
            "config.toml, or use --permissions full"
        )


async def inject(turn: Turn) -> None:
    agent = turn.agent
    command = agent.options["command"]
    client = Client(turn, command[0], "run it by hand and log in")
    await client.run([*command, *agent.args], agent.options.get("env"), agent.model)
