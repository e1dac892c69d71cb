"""An agent's turns."""

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.json import Json
from sage_core.store import rewinds


@verb(targets=["agent"], needs=Right.SEE)
def history(caller: Caller, *, agent: AgentName) -> Json:
    """List an agent's turns, by the numbers that rewind and fork take."""
    return {"agent": agent, "turns": rewinds.turns(caller.home.folder(agent).history)}
