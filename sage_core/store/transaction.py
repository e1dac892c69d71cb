"""The one way to change an agent's state.

Every function that changes it takes a `Transaction`, which proves that the agent's lock is held.
What a transaction publishes reaches the trace and the watchers when it ends.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Unpack

from sage_core.base import files
from sage_core.base.json import Json
from sage_core.protocol.tasks import TaskRecord
from sage_core.store import hooks, trace, wakeups
from sage_core.store.home import AgentDir
from sage_core.store.task import Task


class Transaction:
    def __init__(self, folder: AgentDir) -> None:
        self.folder = folder
        self.entries: list[Json] = []
        self.topics: set[wakeups.Topic] = set()

    def publish(self, kind: trace.Kind, *, by: str | None = None, **fields: object) -> None:
        """Announce a change of state, and who asked for it."""
        role = "to" if kind == "send" else "agent"
        asker = {"from": by} if by else {}
        self.entries.append(trace.entry(kind, {**asker, role: self.folder.name, **fields}))
        self.notify("state")

    def flush(self) -> None:
        """Write to the trace now, ahead of a write after which nobody would publish it again."""
        trace.append(self.folder.home, self.entries)
        self.entries.clear()

    def notify(self, *topics: wakeups.Topic) -> None:
        """Wake watchers for something that is not worth a line of the trace."""
        self.topics.update(topics)

    def update(self, task: Task, **changes: Unpack[TaskRecord]) -> TaskRecord:
        """Change the record of one of the agent's tasks."""
        record: TaskRecord = {"id": task.id}
        record.update(task.record())
        record.update(changes)
        files.write_json(task.file("status"), record)
        return record


@contextmanager
def transaction(folder: AgentDir) -> Iterator[Transaction]:
    """Hold an agent's lock. Never open two at once, nor await inside one.

    Nothing is rolled back: each write is atomic, and they are ordered so that a crash between
    any two is safe. So what was published before an error is still announced.
    """
    tx = Transaction(folder)
    try:
        with folder.lock():
            try:
                yield tx
            finally:
                tx.flush()
    finally:
        wakeups.notify(folder, *tx.topics)  # after the lock, which each watcher wants next
        if "state" in tx.topics:
            hooks.nudge(folder.home)
