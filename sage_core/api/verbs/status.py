"""What the agents are doing."""

from sage_core.api import views
from sage_core.api.arguments import Subtree
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.json import Json


@verb(targets=["agent"], needs=Right.SEE)
def status(caller: Caller, *, agent: Subtree = None) -> Json:
    """Show the agents: what each is doing, and what waits for approval."""
    shown = [views.agent(folder) for folder in caller.home.subtree(agent)]
    return {"agents": [each for each in shown if caller.sees(each["project"])]}
