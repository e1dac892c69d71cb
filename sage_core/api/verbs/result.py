"""A task's output."""

from typing import Annotated

from sage_core.api import views
from sage_core.api.arguments import TaskId
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import TaskView
from sage_core.protocol.tasks import FINAL
from sage_core.store import lifecycle, pages, supervisor
from sage_core.store.task import Task


@verb(targets=["task"], needs=Right.SEE)
def result(
    caller: Caller,
    *,
    task: TaskId,
    offset: Annotated[int, "Characters of the output to skip."] = 0,
    limit: Annotated[int | None, "The most characters. The task's text is then a preview."] = None,
) -> TaskView:
    """Show a task, finished or not, with its output."""
    found = Task.named(caller.home, task)
    supervisor.reconcile(found.folder, caller.may_wake)
    view = views.task(found, brief=limit is not None)
    if view["status"] == "running":
        view["output"] = lifecycle.output_so_far(found)[offset:][:limit]
    elif view["status"] in FINAL:
        whole = view["output"]
        view["output"] = whole[offset:] if limit is None else pages.output(found, offset, limit)
        if caller.own:
            from sage_core.store import delegation

            delegation.collect(caller.own, [task])
    return view
