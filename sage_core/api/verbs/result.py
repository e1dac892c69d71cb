"""A task's output."""

from typing import Annotated

from sage_core.api import views
from sage_core.api.arguments import TaskId
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import TaskView
from sage_core.protocol.tasks import FINAL
from sage_core.store import lifecycle, supervisor
from sage_core.store.task import Task


@verb(targets=["task"], needs=Right.SEE)
def result(
    caller: Caller,
    *,
    task: TaskId,
    offset: Annotated[int, "Characters of the output to skip."] = 0,
) -> TaskView:
    """Show a task, finished or not, with its output."""
    found = Task.named(caller.home, task)
    supervisor.reconcile(found.folder)
    view = views.task(found)
    if view["status"] == "running":
        view["output"] = lifecycle.output_so_far(found)
    elif view["status"] in FINAL and caller.own:
        from sage_core.store import delegation

        delegation.collect(caller.own, [task])
    return view | {"output": view["output"][offset:]}
