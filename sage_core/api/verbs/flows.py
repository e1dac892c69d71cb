"""Listing flows."""

from sage_core.api.caller import Caller
from sage_core.api.flows import views
from sage_core.api.verb import Right, verb
from sage_core.protocol.flows import Flows


@verb(targets=[], needs=Right.SEE)
def flows(caller: Caller) -> Flows:
    """List the flows, with how far each step has come."""
    return {"flows": views.visible(caller)}
