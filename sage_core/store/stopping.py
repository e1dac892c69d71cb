"""Stopping work: cancel, stop and the hard steer. These take the locks that they need.

Each writes down what it wants and the runner carries it out, so that the wish outlives whoever
made it. They block until it is done.
"""

import time
from collections.abc import Callable
from contextlib import suppress

from sage_core.base import files
from sage_core.base.errors import SageError
from sage_core.process import reaper
from sage_core.store import inbox, lifecycle, steering, supervisor, wakeups
from sage_core.store.home import AgentDir
from sage_core.store.lifecycle import RESTART
from sage_core.store.task import Status, Task

_PATIENCE = 15.0
"""Seconds that a runner gets to obey before it is killed."""


def halt(task: Task, status: Status, error: str) -> None:
    """End a queued task, or tell the runner to end a running one. Needs the agent's lock."""
    found = lifecycle.observe(task)
    if found == "queued":
        lifecycle.withdraw(task, status, error)
    elif found == "running" and not task.record().get("halt"):
        task.note(halt={"status": status, "error": error})
        wakeups.notify(task.folder, "runner")


def cancel(tasks: list[Task], error: str) -> None:
    """Cancel tasks, and all that they delegated."""
    for task in tasks:
        with suppress(FileNotFoundError), task.folder.lock():
            halt(task, "cancelled", error)
    for task in tasks:
        _until(task.folder, lambda task=task: task.status() != "running")  # type: ignore[misc]
        cancel_delegated(task)


def cancel_delegated(task: Task) -> None:
    cancel(task.delegated(), f"the task that sent it, {task.id}, was stopped")


def stop(folders: list[AgentDir], error: str, *, retire: bool = False) -> None:
    """Hold each queue, cancel what is running and end the runner. To retire empties the queue."""
    for folder in folders:
        with suppress(FileNotFoundError), folder.lock():
            files.write(folder / supervisor.STOPPED, "")
            (folder / supervisor.KEPT_UP).unlink(missing_ok=True)
            if task := Task.current(folder):
                halt(task, "cancelled", error)
            if retire:
                files.write(folder / supervisor.RETIRED, "")
                for task in inbox.Queue(folder).tasks():
                    halt(task, "cancelled", error)
            wakeups.notify(folder, "runner", "state")
    for folder in folders:
        _until(folder, lambda folder=folder: not _is_stopping(folder))  # type: ignore[misc]


def check_not_restarting(sender: AgentDir) -> None:
    for folder in sender.lineage():
        if folder.has(RESTART):
            raise SageError(f"{folder.name} is being restarted, so no agent under it can send work")


def restart(folder: AgentDir, text: str, *, once: bool) -> None:
    """The hard steer: record the intent, then wait for a runner to carry it out."""
    while True:
        with folder.lock():
            if not folder.has(RESTART):
                task = steering.present_task(folder) if once else None
                intent = {"text": text, "task": task and task.id}
                files.write_json(folder / RESTART, intent, sync=True)
                supervisor.release(folder)
                supervisor.wake(folder)
                break
        _await_restart(folder)
    _await_restart(folder)


def retire_descendants(folder: AgentDir) -> None:
    """A hard steer's first step."""
    retired: set[str] = set()
    while fresh := [each for each in folder.descendants() if each.name not in retired]:
        stop(fresh[::-1], f"{folder.name} was restarted", retire=True)
        retired.update(each.name for each in fresh)


def finish_restart(folder: AgentDir) -> None:
    """A hard steer's last steps, once the agent's task is back in the queue."""
    import shutil

    retire_descendants(folder)
    for each in (folder, *folder.descendants()):
        shutil.rmtree(each / "keys", ignore_errors=True)
    with folder.lock():
        intent = files.read_cache(folder / RESTART)
        if task_id := intent.get("task"):
            steering.attach(Task(folder, task_id), intent["text"], once=True)
        elif intent.get("text"):
            steering.add_standing(folder, intent["text"])
        (folder / RESTART).unlink(missing_ok=True)
    wakeups.notify(folder, "state")


def _is_stopping(folder: AgentDir) -> bool:
    return folder.has_runner() and folder.has(supervisor.STOPPED)


def _await_restart(folder: AgentDir) -> None:
    _until(folder, lambda: not folder.has(RESTART), 3 * _PATIENCE)


def _until(folder: AgentDir, obeyed: Callable[[], bool], patience: float = _PATIENCE) -> None:
    deadline, killed = time.monotonic() + patience, False
    with (
        suppress(FileNotFoundError),
        wakeups.Listener(folder.home, "state", agents=[folder.name]) as news,
    ):
        while True:
            with folder.lock():
                lifecycle.recover(folder)
                if obeyed():
                    return
                if time.monotonic() > deadline:
                    if killed:
                        raise SageError(f"{folder.name} does not answer; see {folder.log}")
                    lock = f"{folder.base}/run/runner"
                    reaper.kill_runner(int(files.read_text(lock).strip() or 0), lock)
                    deadline, killed = time.monotonic() + patience, True
            news.wait_blocking()
            supervisor.reconcile(folder)
