"""Every change of a task's status. Each needs the agent's lock, and may be cut short anywhere."""

import os
from contextlib import suppress
from itertools import takewhile

from sage_core.base import files
from sage_core.base.json import Json
from sage_core.protocol.events import Event, event
from sage_core.store import inbox, trace, wakeups
from sage_core.store.home import AgentDir
from sage_core.store.task import FINAL, Status, Task, now

RESTART = "restart.json"
"""A hard steer's intent. While it exists, whatever was running goes back into the queue."""


def claim(task: Task, *, live: bool, script: bool = False) -> str:
    """queued → running. Returns the mark that the task's processes will carry."""
    folder, mark = task.folder, os.urandom(12).hex()
    current = {"task": task.id, "mark": mark, "inode": os.stat(folder.base).st_ino}
    files.write_json(folder / "run/current", current)
    files.move(task.queued_file, task.file("task"), sync=True)
    record = task.note(status="running", started_at=now(), live=live, script=script, halt=None)
    started = {"agent": folder.name, "task_id": task.id, "from": record.get("from")}
    trace.record(folder.home, "start", started)
    wakeups.notify(folder, "state")
    return mark


def ending(task: Task, status: Status, error: str | None) -> tuple[Status, str | None]:
    """How a task that has stopped must end, given what was asked of it while it ran."""
    halt = task.record().get("halt")
    if not halt and task.folder.has(RESTART):
        return "queued", None
    return (halt["status"], halt["error"]) if halt and status != "done" else (status, error)


def conclude(task: Task, status: Status, output: str, error: str | None) -> None:
    """running → its `ending`."""
    if status == "queued":
        _requeue(task, -inbox.next_number(task.folder), sent={})
    else:
        _commit(task, status, output, error)
    (task.folder / "run/current").unlink(missing_ok=True)
    wakeups.notify(task.folder, "state")


def withdraw(task: Task, status: Status, error: str) -> None:
    """queued → finished, without running."""
    _commit(task, status, "", error)
    files.move(task.queued_file, task.file("task"))
    wakeups.notify(task.folder, "state", "runner")


def retry(task: Task) -> None:
    """finished → queued, at the back."""
    _requeue(task, inbox.next_number(task.folder))
    task.file("result").unlink(missing_ok=True)
    wakeups.notify(task.folder, "state")


def recover(folder: AgentDir) -> bool:
    """If the runner died in a task, end what it left running and conclude the task."""
    current = files.read_cache(folder / "run/current")
    if not current.keys() >= {"task", "mark"} or folder.has_runner():
        return False
    from sage_core.history import log
    from sage_core.process import reaper, scratch

    if current.get("inode") == os.stat(folder.base).st_ino:  # a copy's mark is the original's
        reaper.end(current["mark"])
        scratch.sweep(current["mark"])
    task = Task(folder, current["task"])
    if task.is_finished():
        _catch_up(task, files.read_cache(task.file("result")))
    elif task.file("task").exists():
        why = f"its runner died; `sage retry {task.id}` runs it again"
        status, error = ending(task, "interrupted", why)
        output = output_so_far(task)
        with suppress(OSError):
            closing = event("task", id=task.id, status=status, error=error)
            log.append(folder.history, [closing], task.id)
        conclude(task, status, output, error)
        wakeups.notify(folder, "events")
    (folder / "run/current").unlink(missing_ok=True)
    return True


def observe(task: Task) -> Status:
    """A task's true status. Looking at the task of a dead runner is what concludes it."""
    with suppress(OSError):  # on a full disk, the files still tell the truth
        recover(task.folder)
    return task.status()


def output_so_far(task: Task) -> str:
    """The output of an unfinished task's present attempt, from the end of the history."""
    from sage_core.history import log
    from sage_core.history.output import from_the_end

    def is_own(each: Event) -> bool:
        return each.get("task") == task.id and each["payload"].get("status") != "running"

    return from_the_end(takewhile(is_own, log.latest_first(task.folder.history)))


def _commit(task: Task, status: Status, output: str, error: str | None) -> None:
    folder, record = task.folder, task.record()
    result = {
        "status": status,
        "agent": folder.name,
        "output": output,
        "error": error,
        "usage": record.get("usage"),
        "attempt": record.get("attempt", 1),
        "finished_at": now(),
    }
    files.write_json(task.file("result"), result, sync=True)
    with suppress(OSError):
        _catch_up(task, result)


def _catch_up(task: Task, result: Json) -> None:
    """Bring the record and the trace into line with the result."""
    if task.record().get("status") in FINAL:
        return
    finished = result.get("finished_at") or now()
    record = task.note(
        status=result.get("status"), error=result.get("error"), finished_at=finished, halt=None
    )
    elapsed = round(max(0, finished - (record.get("started_at") or finished)), 3)
    outcome = {"status": record["status"], "elapsed": elapsed, "usage": record.get("usage")}
    trace.record(
        task.folder.home, "done", {"agent": task.folder.name, "task_id": task.id} | outcome
    )


def _requeue(task: Task, place: int, **notes: object) -> None:
    record = task.record()
    attempt = record.get("attempt", 1) + (record.get("status") != "queued")
    again = dict.fromkeys(("started_at", "finished_at", "error", "halt"))
    task.note(**again, status="queued", seq=place, attempt=attempt, **notes)
    if task.file("task").exists():
        files.move(task.file("task"), task.queued_file, sync=True)
    trace.record(task.folder.home, "retry", {"agent": task.folder.name, "task_id": task.id})
