"""Ending a task."""

from sage_core.api import views
from sage_core.api.arguments import TaskId
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import TaskView
from sage_core.store import delegation, stopping
from sage_core.store.task import Task


@verb(targets=["task"], needs=Right.GOVERN)
def cancel(caller: Caller, *, task: TaskId) -> TaskView:
    """End a task, with its processes and the tasks that it delegated."""
    found = Task.named(caller.home, task)
    stopping.cancel([found], f"cancelled by {caller.name}")
    if caller.own:
        delegation.collect(caller.own, [task])
    return views.task(found)
