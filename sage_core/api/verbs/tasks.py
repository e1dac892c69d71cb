"""The latest tasks."""

from contextlib import suppress
from typing import Annotated

from sage_core.api import views
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.protocol.results import Tasks, TaskView
from sage_core.protocol.tasks import FAILED
from sage_core.store import supervisor
from sage_core.store.task import Task


@verb(targets=["agent"], needs=Right.SEE)
def tasks(
    caller: Caller,
    *,
    agent: Annotated[str | None, "Only this agent's."] = None,
    limit: Annotated[int, "The most tasks for each agent."] = 20,
    failed: Annotated[bool, "Only those that failed or were interrupted."] = False,
) -> Tasks:
    """List the latest tasks, with a preview of each text and no output."""
    found: list[TaskView] = []
    for folder in [caller.home.folder(agent)] if agent else caller.visible(None):
        supervisor.reconcile(folder, caller.may_wake)
        with suppress(FileNotFoundError):
            chosen = (t for t in Task.all_of(folder) if not failed or views.status(t) in FAILED)
            latest = sorted(chosen, key=_age, reverse=True)[:limit]
            found += (views.task(task, brief=True) for task in reversed(latest))
    return {"tasks": sorted(found, key=lambda each: each["queued_at"] or 0)}


def _age(task: Task) -> tuple[int, float]:
    record = task.record()
    return abs(record.get("seq") or 0), record.get("queued_at") or 0
