"""The slash commands that an agent knows."""

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import Commands
from sage_core.store import sessions


@verb(targets=["agent"], needs=Right.SEE)
def commands(caller: Caller, *, agent: AgentName) -> Commands:
    """List the slash commands and skills that a task for an agent can begin with."""
    return {"commands": sessions.commands(caller.home.folder(agent))}
