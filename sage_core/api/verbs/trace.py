"""Who asked whom for what."""

from itertools import islice
from typing import Annotated, cast

from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.json import Json
from sage_core.protocol.results import Trace, TraceEntry
from sage_core.store import trace as trace_log


@verb(targets=["agent"], needs=Right.SEE)
def trace(
    caller: Caller,
    *,
    agent: Annotated[str | None, "Only what this agent sent, received or did."] = None,
    limit: Annotated[int, "The most entries."] = 50,
    clear: Annotated[bool, "Delete these entries, all of them."] = False,
) -> Trace:
    """Show who asked whom for what, how long it took and what it cost."""

    def is_chosen(entry: Json) -> bool:
        return not agent or trace_log.involves(entry, agent)

    if clear:
        caller.check_person("trace --clear")
        trace_log.forget(caller.home, is_chosen)
    entries = filter(is_chosen, trace_log.latest_first(caller.home))
    return {"entries": cast(list[TraceEntry], list(islice(entries, limit))[::-1])}
