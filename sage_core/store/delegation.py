"""The tasks that an agent's running task has sent to descendants and not yet collected."""

from sage_core.store.home import AgentDir
from sage_core.store.task import Task
from sage_core.store.transaction import transaction


def record(sender: AgentDir, task: Task) -> None:
    with transaction(sender) as tx:
        if (current := Task.current(sender)) and task.folder.descends_from(sender.name):
            tx.update(current, sent=current.record().get("sent", {}) | {task.id: task.folder.name})


def collect(sender: AgentDir, finished: list[str]) -> None:
    with transaction(sender) as tx:
        current = Task.current(sender)
        sent = current.record().get("sent", {}) if current else {}
        if current and sent.keys() & finished:
            rest = {task: agent for task, agent in sent.items() if task not in finished}
            tx.update(current, sent=rest)


def was_stopped(sender: Task) -> bool:
    """Whether what it sends now comes too late to be cancelled along with it."""
    with sender.folder.lock():
        record = sender.record()
    return bool(record.get("halt")) or record.get("error_code") in ("cancelled", "timed_out")
