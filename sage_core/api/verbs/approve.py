"""Answering a request."""

from typing import Annotated

from sage_core.api import references, views
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.errors import SageError
from sage_core.protocol.results import AgentView
from sage_core.store import lifecycle, requests
from sage_core.store.task import Task
from sage_core.store.transaction import transaction


@verb(targets=["request"], needs=Right.GOVERN)
def approve(
    caller: Caller,
    *,
    request: Annotated[str, "The request's id."],
    allow: Annotated[bool, "Whether to allow it."] = True,
    always: Annotated[bool, "Allow this command from now on, in the whole project."] = False,
) -> AgentView:
    """Answer an agent's request for approval."""
    folder, _ = references.request(caller.home, request)
    verdict = "allowed" if allow else "denied"
    if always and (caller.model or not allow):
        raise SageError("only a person can save a rule, and only by allowing; leave out always")
    with transaction(folder) as tx:
        lifecycle.recover(tx)
        asked, current = requests.read(folder, request), Task.current(folder)
        if not (current and asked in requests.pending(current)):
            if asked.get("answer") != verdict:
                state = asked.get("answer") or "expired"
                raise SageError(f"{request} is {state} already; `sage status` shows what waits")
        elif allow and not caller.may_allow(asked):
            raise SageError(
                f"you cannot allow what you may not do yourself; a person can, with "
                f"`sage approve {request}`"
            )
        if always:
            requests.save_rules(folder, asked)
        requests.answer(tx, request, verdict, caller.name)
    return views.agent(folder)
