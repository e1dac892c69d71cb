"""What a task waits for at the head of the queue: earlier tasks, a slot, and room in a budget."""

from collections.abc import Callable
from contextlib import ExitStack

from sage_core.api import views
from sage_core.base.errors import SageError
from sage_core.protocol.results import TaskView
from sage_core.protocol.tasks import (
    FINAL,
)
from sage_core.store import supervisor, waits, wakeups
from sage_core.store.home import AgentDir
from sage_core.store.task import Task
from sage_core.store.transaction import Transaction, transaction


class Overtaken(Exception):
    """The task is no longer next: it was cancelled, or its agent was stopped."""


async def await_earlier(
    task: Task, after: list[str], is_next: Callable[[Transaction], bool]
) -> list[TaskView]:
    """The tasks that this one comes after, once all are done. If one is not, this one fails."""
    if not after:
        return []
    folder = task.folder
    earlier = [Task.named(folder.home, task_id) for task_id in after]
    names = [folder.name, *(each.folder.name for each in earlier)]
    with wakeups.Listener(folder.home, "state", agents=names) as news:
        if unfinished := _unfinished(earlier):
            with waits.waiting(folder, unfinished):
                while _unfinished(unfinished):
                    await _pause(folder, news, is_next)
    return [views.task(each) for each in earlier]


async def await_slot(
    folder: AgentDir, limit: int, held: ExitStack, is_next: Callable[[Transaction], bool]
) -> None:
    with wakeups.Listener(folder.home, "slots") as news:
        while not waits.take_slot(folder, limit, held):
            await _pause(folder, news, is_next)


def _unfinished(tasks: list[Task]) -> list[Task]:
    unfinished = []
    for task in tasks:
        supervisor.reconcile(task.folder)
        status = views.status(task)
        if status not in FINAL:
            unfinished.append(task)
        elif status != "done":
            raise SageError(f"it comes after {task.id}, which is {status}; retry that, then this")
    return unfinished


async def _pause(
    folder: AgentDir, news: wakeups.Listener, is_next: Callable[[Transaction], bool]
) -> None:
    await news.wait()
    with transaction(folder) as tx:
        if not is_next(tx):
            raise Overtaken
