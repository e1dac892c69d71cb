"""The tasks that an agent's running task has sent to descendants and not yet collected."""

from sage_core.store.home import AgentDir
from sage_core.store.task import Task


def record(sender: AgentDir, task: Task) -> None:
    with sender.lock():
        if (current := Task.current(sender)) and task.folder.descends_from(sender.name):
            current.note(sent=current.record().get("sent", {}) | {task.id: task.folder.name})


def collect(sender: AgentDir, finished: list[str]) -> None:
    with sender.lock():
        current = Task.current(sender)
        sent = current.record().get("sent", {}) if current else {}
        if current and sent.keys() & finished:
            current.note(sent={task: agent for task, agent in sent.items() if task not in finished})
