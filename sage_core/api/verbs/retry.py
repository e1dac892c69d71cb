"""Running a task again."""

from contextlib import suppress
from typing import Annotated

from sage_core.api import views
from sage_core.api.caller import Caller
from sage_core.api.reporting import period, standing
from sage_core.api.verb import Right, verb
from sage_core.base.errors import Option, SageError, UsageError
from sage_core.protocol.results import Tasks, TaskView
from sage_core.protocol.tasks import FINAL
from sage_core.store import delegation, lifecycle, stopping, supervisor
from sage_core.store.task import Task
from sage_core.store.transaction import transaction


@verb(targets=["task", "agent"], needs=Right.GOVERN | Right.COMMAND)
def retry(
    caller: Caller,
    *,
    task: Annotated[str | None, "The task's id."] = None,
    failed: Annotated[bool, "Every task that the report shows as failed or interrupted."] = False,
    agent: Annotated[str | None, "With failed, only this agent's."] = None,
    since: Annotated[float, "With failed, how many seconds to look back."] = period.DAY,
) -> TaskView | Tasks:
    """Run a failed, cancelled or interrupted task again, under the same id."""
    if bool(task) == failed or (agent and not failed):
        raise UsageError(
            "retry takes one task, or all that failed", hint=["name it, or give ", Option("failed")]
        )
    if task:
        return views.task(_again(caller, Task.named(caller.home, task)))
    retried = [_again(caller, each) for each in _failed(caller, agent, period.start(since))]
    return Tasks(tasks=[views.task(each, brief=True) for each in retried])


def _failed(caller: Caller, agent: str | None, began: float) -> list[Task]:
    """Those that the caller may retry, in the order in which they were sent.

    So a task is queued again before those that come after it. A flow's are left to the flow.
    """
    found = []
    for folder in [caller.home.folder(agent)] if agent else caller.visible(None):
        if caller.governs(folder) and not views.agent(folder)["flow"]:
            with suppress(SageError, FileNotFoundError):
                caller.check_commands(folder)
                supervisor.reconcile(folder, caller.may_wake)
                records = standing.failures(folder, standing.ended(folder, began))
                found += [(each.get("queued_at", 0), Task(folder, each["id"])) for each in records]
    return [task for _, task in sorted(found, key=lambda each: each[0]) if task.message()]


def _again(caller: Caller, task: Task) -> Task:
    if caller.own:
        delegation.record(caller.own, task)
    with transaction(task.folder) as tx:
        status = lifecycle.recovered_status(tx, task)
        if status == "done" or not task.message():
            why = "is done" if status == "done" else "has lost its message"
            raise SageError(
                f"{task.id} {why}", code="conflict", hint="send the text again for a new task"
            )
        if caller.own:
            stopping.check_not_restarting(caller.own)
        supervisor.release(tx)
        if status in FINAL:
            lifecycle.retry(tx, task)
        supervisor.wake(tx)
    return task
