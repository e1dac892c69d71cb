"""The latest of an agent's history."""

from typing import Annotated

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import Peeked
from sage_core.store import supervisor
from sage_core.store.task import Task


@verb(targets=["agent"], needs=Right.SEE)
def peek(
    caller: Caller,
    *,
    agent: AgentName,
    cursor: Annotated[str | None, "From an earlier peek, to get only what is new."] = None,
    limit: Annotated[int, "The most events. A run of streamed text counts as one."] = 30,
    room: Annotated[int, "Roughly the most bytes of events."] = 1 << 20,
) -> Peeked:
    """Show an agent's latest text and tool calls, and the files that its task has changed."""
    from sage_core.api import changes
    from sage_core.history import log

    folder = caller.home.folder(agent)
    supervisor.reconcile(folder)
    page = log.read(folder.history, cursor, limit, room)
    last = log.read(folder.history, None, 1, 0).events
    task = Task.current(folder) or (Task(folder, last[0].get("task", "")) if last else None)
    files = changes.of_task(task) if task else []
    return {"events": page.events, "cursor": page.cursor, "reset": page.reset, "files": files}
