"""One task's files, and what they say.

Where its message lies is the truth about a task, and each move is one rename:

    inbox/<id>.json              queued
    results/<id>.task.json       claimed: running, or interrupted if its runner is dead
    results/<id>.result.json     finished; this file wins over the other two

`results/<id>.status.json`, the record, follows them for people to read, and holds the engine's
notes on the task. They change only in a transaction; to read several as one, hold `AgentDir.lock`.
"""

import os
import re
import time
from pathlib import Path
from typing import Literal, cast

from sage_core.base import files
from sage_core.base.errors import Call, SageError
from sage_core.protocol.names import NAME
from sage_core.protocol.tasks import (
    FINAL,
    Message,
    Outcome,
    Status,
    TaskRecord,
)
from sage_core.store.home import AgentDir, Home

ID = r"t-\d+-[0-9a-f]{8}"
CURRENT = "run/current"
"""Names the task that the runner has claimed. When that ends, it is renamed to `LAST`."""
LAST = "run/last"


def new_id() -> str:
    return f"t-{int(time.time())}-{os.urandom(4).hex()}"


def now() -> float:
    return round(time.time(), 3)


class Task:
    def __init__(self, folder: AgentDir, task_id: str) -> None:
        self.folder = folder
        self.id = task_id

    @classmethod
    def find(cls, home: Home, task_id: str) -> "Task | None":
        if re.fullmatch(NAME, task_id):
            for name in home.names():
                if _is_in(f"{home.agents}/{name}", task_id):
                    return cls(AgentDir(home, name), task_id)
        return None

    @classmethod
    def named(cls, home: Home, task_id: str) -> "Task":
        if task := cls.find(home, task_id):
            return task
        raise SageError(
            f"there is no task {task_id[:80]!r}",
            code="not_found",
            hint=[Call("tasks"), " lists them"],
        )

    @classmethod
    def current(cls, folder: AgentDir) -> "Task | None":
        """The task that the runner last claimed and has not finished."""
        task_id = files.read_cache(folder / CURRENT).get("task")
        return cls(folder, task_id) if task_id else None

    @classmethod
    def all_of(cls, folder: AgentDir) -> list["Task"]:
        names = files.names(folder / "results")
        ids = {re.sub(r"\.(status|task|result)\.json$", "", name) for name in names}
        return [cls(folder, task_id) for task_id in ids.difference(names)]

    @classmethod
    def ended_last(cls, folder: AgentDir) -> "Task | None":
        if noted := files.read_cache(f"{folder.base}/{LAST}"):
            task = cls(folder, noted["task"]) if noted.get("task") else None
            if not task or task.is_finished():
                return task
        place = f"{folder.base}/results"
        results = (name for name in files.names(place) if name.endswith(".result.json"))
        newest = max(results, key=lambda name: os.stat(f"{place}/{name}").st_mtime_ns, default=None)
        return cls(folder, newest.removesuffix(".result.json")) if newest else None

    @property
    def queued_file(self) -> Path:
        return self.folder / f"inbox/{self.id}.json"

    def file(self, part: Literal["task", "status", "result"]) -> Path:
        return self.folder / f"results/{self.id}.{part}.json"

    def exists(self) -> bool:
        return _is_in(self.folder.base, self.id)

    def is_finished(self) -> bool:
        return os.access(f"{self.folder.base}/results/{self.id}.result.json", os.F_OK)

    def record(self) -> TaskRecord:
        path = f"{self.folder.base}/results/{self.id}.status.json"  # a Path costs more than a read
        return cast(TaskRecord, files.read_cache(path))

    def message(self) -> Message:
        stored = files.read_cache(self.file("task")) or files.read_cache(self.queued_file)
        return cast(Message, stored)

    def outcome(self, *, lenient: bool = False) -> Outcome:
        """Empty until it has ended. If `lenient`, a damaged file is empty too."""
        read = files.read_cache if lenient else files.read_json
        return cast(Outcome, read(self.file("result")))

    def status(self) -> Status:
        noted = self.record().get("status", "queued")
        if self.is_finished():
            if noted not in FINAL:
                noted = self.outcome(lenient=True).get("status", "failed")
            return noted
        if self.file("task").exists():
            current = Task.current(self.folder)
            alive = current and current.id == self.id and self.folder.has_runner()
            return "running" if alive else "interrupted"
        if self.queued_file.exists():
            return "queued"
        # Its message is gone: deleted by hand, or consumed by SageCLI.
        return "cancelled" if noted == "queued" else "interrupted" if noted == "running" else noted

    def delegated(self) -> list["Task"]:
        """The tasks that this one sent to descendants and has not collected."""
        sent = self.record().get("sent", {})
        tasks = (
            Task(AgentDir(self.folder.home, agent), task_id) for task_id, agent in sent.items()
        )
        return [task for task in tasks if task.exists()]


def _is_in(folder: str, task_id: str) -> bool:
    parts = (f"results/{task_id}.{part}" for part in ("status", "task", "result"))
    places = (f"inbox/{task_id}", *parts)
    return any(os.access(f"{folder}/{place}.json", os.F_OK) for place in places)


def started_records(folder: AgentDir) -> list[TaskRecord]:
    """The records of the tasks that have started, the latest first."""
    started = (
        record for task in Task.all_of(folder) if (record := task.record()).get("started_at")
    )
    return sorted(started, key=lambda record: record["started_at"] or 0, reverse=True)
