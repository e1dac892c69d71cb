"""Who asked whom for what."""

from itertools import islice
from typing import Annotated, cast

from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import Trace, TraceEntry
from sage_core.store import trace as trace_log


@verb(targets=["agent"], needs=Right.SEE)
def trace(
    caller: Caller,
    *,
    agent: Annotated[str | None, "Only what this agent sent, received or did."] = None,
    limit: Annotated[int, "The most entries."] = 50,
) -> Trace:
    """Show who asked whom for what, how long it took and what it cost."""
    entries = (
        cast(TraceEntry, entry)
        for entry in trace_log.latest_first(caller.home)
        if not agent or agent in (entry.get("from"), entry.get("to"), entry.get("agent"))
    )
    return {"entries": list(islice(entries, limit))[::-1]}
