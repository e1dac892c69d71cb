"""The latest of an agent's history."""

from typing import Annotated

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.history import log, render
from sage_core.protocol.events import Event
from sage_core.protocol.results import Peeked
from sage_core.store import supervisor
from sage_core.store.home import AgentDir
from sage_core.store.task import Task


@verb(targets=["agent"], needs=Right.SEE)
def peek(
    caller: Caller,
    *,
    agent: AgentName,
    cursor: Annotated[str | None, "From an earlier peek, to get only what is new."] = None,
    limit: Annotated[int, "The most events shown. A run of streamed text counts as one."] = 30,
    room: Annotated[int, "Roughly the most bytes of events."] = 1 << 20,
    files: Annotated[bool, "List the changed files, which may take long."] = True,
) -> Peeked:
    """Show an agent's latest text and tool calls, and the files that its task has changed."""
    folder = caller.home.folder(agent)
    supervisor.reconcile(folder, caller.may_wake)
    page = read_page(folder, cursor, limit, room, _is_shown)
    return {**page, "files": _changed(folder)} if files else page


def read_page(
    folder: AgentDir, cursor: str | None, limit: int, room: int, counts: log.Counts = bool
) -> Peeked:
    page = log.read(folder.history, cursor, limit, room, counts)
    earlier = False
    if page.reset or not cursor:
        earlier = log.read(folder.history, log.START, 1, 0).events[:1] != page.events[:1]
    return Peeked(
        events=page.events, cursor=page.cursor, reset=page.reset, earlier=earlier, files=[]
    )


def _is_shown(event: Event) -> bool:
    return render.piece(event) is not None


def _changed(folder: AgentDir) -> list[str]:
    from sage_core.api.review import changes

    last = log.read(folder.history, None, 1, 0).events
    task = Task.current(folder) or (Task(folder, last[0].get("task", "")) if last else None)
    return changes.of_task(task) if task else []
