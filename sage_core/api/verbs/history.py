"""An agent's turns."""

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.history import turns
from sage_core.protocol.review import Turns


@verb(targets=["agent"], needs=Right.SEE)
def history(caller: Caller, *, agent: AgentName) -> Turns:
    """List an agent's turns, by the numbers that rewind and fork take."""
    return {"agent": agent, "turns": turns.of(caller.home.folder(agent).history)}
