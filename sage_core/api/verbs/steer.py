"""Correcting an agent as it works."""

from typing import Annotated

from sage_core.api import views
from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.errors import Option, UsageError
from sage_core.base.text import preview
from sage_core.protocol.results import Steered
from sage_core.protocol.tasks import Delivery
from sage_core.store import drops, steering, stopping, supervisor
from sage_core.store.transaction import transaction


@verb(targets=["agent"], needs=Right.GOVERN | Right.COMMAND)
def steer(
    caller: Caller,
    *,
    agent: AgentName,
    text: Annotated[str, "The correction."] = "",
    restart: Annotated[bool, "Stop it and all its descendants, and run the task again."] = False,
    once: Annotated[bool, "For the present task only, not for later ones."] = False,
    clear: Annotated[bool, "End the standing steers."] = False,
) -> Steered:
    """Correct an agent's course, in the middle of a turn where its runtime can."""
    folder = caller.home.folder(agent)
    if not (text.strip() or clear):
        hint = ("give a text, or use ", Option("clear"), " to end the standing ones")
        raise UsageError("the steer is empty", hint=hint)
    drops.check_size(len(text.encode()), caller.home.config().limits.message_bytes)
    delivered: Delivery = "restart" if restart else "next"
    with transaction(folder) as tx:
        if clear:
            steering.clear(tx)
        if text.strip() and not restart:
            delivered = steering.steer(tx, text, once=once)
        tx.publish("steer", by=caller.name, text=preview(text) or "(cleared)", delivered=delivered)
    if restart:
        stopping.restart(folder, text, once=once)
    supervisor.reconcile(folder)
    return {**views.agent(folder), "delivered": delivered}
