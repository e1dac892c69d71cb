"""Releasing an agent's queue."""

from sage_core.api import views
from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base import files
from sage_core.protocol.results import AgentView
from sage_core.store import supervisor
from sage_core.store.transaction import transaction


@verb(targets=["agent"], needs=Right.GOVERN | Right.COMMAND)
def start(caller: Caller, *, agent: AgentName) -> AgentView:
    """Let an agent's queue go on, and keep its runner up while it is idle."""
    folder = caller.home.folder(agent)
    folder.settings()  # damage is reported here, not left in a log
    with transaction(folder) as tx:
        supervisor.release(tx)
        files.write(folder / supervisor.KEPT_UP, "")
        supervisor.wake(tx)
    return views.agent(folder)
