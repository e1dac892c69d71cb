"""Running a task again."""

from sage_core.api import views
from sage_core.api.arguments import TaskId
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.errors import SageError
from sage_core.protocol.results import TaskView
from sage_core.protocol.tasks import FINAL
from sage_core.store import delegation, lifecycle, stopping, supervisor
from sage_core.store.task import Task
from sage_core.store.transaction import transaction


@verb(targets=["task"], needs=Right.GOVERN | Right.COMMAND)
def retry(caller: Caller, *, task: TaskId) -> TaskView:
    """Run a failed, cancelled or interrupted task again, under the same id."""
    found = Task.named(caller.home, task)
    folder = found.folder
    if caller.own:
        delegation.record(caller.own, found)
    with transaction(folder) as tx:
        status = lifecycle.recovered_status(tx, found)
        if status == "done" or not found.message():
            why = "is done" if status == "done" else "has lost its message"
            raise SageError(
                f"{task} {why}", code="conflict", hint="send the text again for a new task"
            )
        if caller.own:
            stopping.check_not_restarting(caller.own)
        supervisor.release(tx)
        if status in FINAL:
            lifecycle.retry(tx, found)
        supervisor.wake(tx)
    return views.task(found)
