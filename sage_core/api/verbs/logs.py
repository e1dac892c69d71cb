"""An agent's log."""

import os
from typing import Annotated

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import Log

_TAIL = 8 << 10
_PAGE = 1 << 20


@verb(targets=["agent"], needs=Right.SEE)
def logs(
    caller: Caller,
    *,
    agent: AgentName,
    offset: Annotated[int | None, "An earlier call's `next`, to get only what is new."] = None,
    clear: Annotated[bool, "Empty the log."] = False,
) -> Log:
    """Show the end of an agent's log: its runner's notes and its programs' stderr."""
    if clear:
        caller.check_person("logs --clear")
    with open(caller.home.folder(agent).log, "a+b") as log:
        if clear:
            log.truncate(0)
        size = log.seek(0, os.SEEK_END)
        if offset is not None:
            log.seek(offset if offset <= size else 0)  # it has been emptied meanwhile
        elif log.seek(max(0, size - _TAIL)):
            log.readline()
        return {"text": log.read(_PAGE).decode(errors="replace"), "next": log.tell()}
