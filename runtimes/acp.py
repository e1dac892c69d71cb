"""Any Agent Client Protocol agent, from an `[acp.NAME]` table or from those that sage knows."""

import os
import shutil
from contextlib import AbstractAsyncContextManager

from sage_core.runtime import Agent, Capabilities, Conversation, Footprint, SageError, Session, acp

CAPABILITIES = Capabilities(instructions=True, images=True, plan=True, effort=True)

_FOOTPRINT = ("hosts", "refused", "variables", "private", "read", "write")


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
            f"{command[0]} is not on the PATH",
            code="not_installed",
            hint="install it, or add its folder to `path` in config.toml",
        )
    if agent.permissions != "full" and not _asks(agent):
        raise SageError(
            f"sage can hold {command[0]} to `{agent.permissions}` only if it asks before each "
            "edit and command",
            code="invalid_argument",
            hint="set it up to ask and put `asks = true` under [acp.NAME] in config.toml, "
            "or set its permissions to full",
        )


def footprint(agent: Agent) -> Footprint:
    """From its `sandbox` table. What that leaves out shows as a request, or as blocked."""
    table = agent.options.get("sandbox", {})
    for key, value in table.items():
        is_list = isinstance(value, list) and all(isinstance(each, str) for each in value)
        if key not in _FOOTPRINT or not is_list:
            raise SageError(
                f"`sandbox.{key}` of an ACP agent in config.toml is not understood",
                code="damaged",
                hint=f"give lists of strings, named {', '.join(_FOOTPRINT)}",
            )
    paths = {
        key: [os.path.join(agent.workdir, os.path.expanduser(path)) for path in table.get(key, ())]
        for key in ("private", "read", "write")
    }
    return Footprint(**table | paths)


def open_session(conversation: Conversation) -> AbstractAsyncContextManager[Session]:
    agent = conversation.agent
    command, env = agent.options["command"], _asking(agent) | agent.options.get("env", {})
    dialect = acp.Dialect(command[0], "run it by hand and log in", agent.workdir, _asks(agent))
    return acp.connect(conversation, dialect, [*command, *agent.args], env, agent.model)


def _asks(agent: Agent) -> bool:
    return agent.options.get("asks") is True or bool(_asking(agent))


def _asking(agent: Agent) -> dict[str, str]:
    """At `full` these would only turn what the user's own settings deny into a yes."""
    return {} if agent.permissions == "full" else dict(agent.options.get("asking", {}))
