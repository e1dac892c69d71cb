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
