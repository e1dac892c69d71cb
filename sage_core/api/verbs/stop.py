"""Holding an agent's queue."""

from sage_core.api import views
from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import AgentView
from sage_core.store import delegation, inbox, stopping
from sage_core.store.transaction import transaction


@verb(targets=["agent"], needs=Right.GOVERN)
def stop(caller: Caller, *, agent: AgentName) -> AgentView:
    """Cancel what an agent is doing, and hold its queue until the next start or send."""
    folder = caller.home.folder(agent)
    stopping.stop([folder], f"stopped by {caller.name}")
    if caller.own:  # it has given these up, and must not be kept waiting for them
        delegation.collect(
            caller.own, [name.removesuffix(".json") for name in inbox.entries(folder)]
        )
    with transaction(folder) as tx:
        tx.publish("stop", by=caller.name)
    return views.agent(folder)
