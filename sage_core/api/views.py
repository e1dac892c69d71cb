"""Agents and tasks as every door returns them. These only read: see `supervisor.reconcile`."""

import time
from contextlib import suppress

from sage_core.base.errors import SageError, explain
from sage_core.base.json import Json
from sage_core.protocol.tasks import (
    FINAL,
    Ending,
    Outcome,
    Status,
    TaskRecord,
    text_of,
)
from sage_core.store import inbox, lifecycle, requests, steering, supervisor
from sage_core.store.home import AgentDir
from sage_core.store.task import CURRENT, Task

_UNEXPLAINED = {
    "failed": Ending("failed", None, "failed"),
    "cancelled": Ending("cancelled", "its message was deleted", "cancelled"),
    "interrupted": Ending("interrupted", "its runner was lost", "interrupted"),
}
"""Why a task ended when its files do not say."""
_SHOWN = ("runtime", "model", "parent", "workdir", "project", "permissions")


def status(task: Task) -> Status:
    try:
        with task.folder.lock():
            return _standing(task).status
    except FileNotFoundError:  # its agent was removed
        return "cancelled"


def task(task: Task, *, brief: bool = False) -> Json:
    """A task. A brief one has a preview for its text and no output, and so reads no big file."""
    try:
        with task.folder.lock():
            end, record = _standing(task), task.record()
            outcome = task.outcome() if end.status in FINAL and not brief else Outcome()
            text = record.get("text", "") if brief else text_of(task.message())
            asked = requests.of_task(task, running=end.status == "running")
    except FileNotFoundError:
        end = Ending("cancelled", "its agent was removed", "cancelled")
        record, outcome, text, asked = TaskRecord(), Outcome(), "", []
    if end.status == "running":
        asked += requests.pending_below(task)
    facts: Json = {**record, **outcome}
    return {
        "id": task.id,
        "agent": task.folder.name,
        "from": facts.get("from"),
        "door": facts.get("door"),
        "status": end.status,
        "attempt": facts.get("attempt", 1),
        "text": text,
        "output": facts.get("output", ""),
        "error": facts.get("error") or end.error,
        "error_code": facts.get("error_code") or end.code,
        "verified": facts.get("verified"),
        "changed": facts.get("changed", []),
        "queued_at": facts.get("queued_at"),
        "started_at": facts.get("started_at"),
        "finished_at": facts.get("finished_at"),
        "usage": facts.get("usage"),
        "requests": asked,
    }


def agent(folder: AgentDir) -> Json:
    """An agent. One with damaged settings is still shown, with the `error`."""
    view: Json = {"name": folder.name}
    try:
        settings = folder.settings()
        view |= {key: getattr(settings, key) for key in _SHOWN}
        standing = steering.standing(folder) if folder.has("steer.md") else ""
        view |= {"worktree": bool(settings.worktree), "steering": standing, "error": None}
    except (SageError, OSError) as error:
        view |= dict.fromkeys(_SHOWN) | {"parent": folder.parent()}
        view |= {"worktree": False, "steering": "", "error": explain(error)}
    view |= {
        "state": "stopped" if folder.has(supervisor.STOPPED) else "idle",
        "task": None,
        "text": None,
        "silent": None,
        "queued": len(inbox.entries(folder)),
        "last": None,
        "requests": [],
    }
    with suppress(OSError):  # it has just been removed
        view["last"] = _last(folder)
    if folder.has(CURRENT):
        with suppress(FileNotFoundError), folder.lock():
            view |= _at_work(folder)
    return view


def _at_work(folder: AgentDir) -> Json:
    running = Task.current(folder)
    if not running or running.status() != "running":
        return {}
    record, asked = running.record(), requests.pending(running)
    heard = record.get("started_at") or time.time()
    with suppress(FileNotFoundError):
        heard = max(heard, folder.history.stat().st_mtime)
    return {
        "state": "waiting" if asked else "running",
        "task": running.id,
        "text": record.get("text"),
        "silent": max(0, int(time.time() - heard)),
        "queued": len(inbox.entries(folder)),
        "requests": asked,
    }


def _last(folder: AgentDir) -> Json | None:
    if not (ended := Task.ended_last(folder)):
        return None
    facts: Json = dict(ended.record())
    if facts.get("status") not in FINAL:  # the record lags behind the outcome
        facts |= ended.outcome(lenient=True)
    shown = {key: facts.get(key) for key in ("status", "error", "error_code", "verified")}
    return {"id": ended.id, **shown, "finished_at": facts.get("finished_at") or 0}


def _standing(task: Task) -> Ending:
    """A task's status. That of a dead runner has the one that it is about to be given."""
    status = task.status()
    current = Task.current(task.folder) if status == "interrupted" else None
    if current and current.id == task.id and not task.is_finished():
        return lifecycle.ending_without_runner(task)
    return _UNEXPLAINED.get(status, Ending(status))
