"""Agents and tasks as every door returns them."""

import time
from contextlib import suppress

from sage_core.base.errors import SageError, explain
from sage_core.base.json import Json
from sage_core.store import inbox, lifecycle, requests, steering, supervisor
from sage_core.store.home import AgentDir
from sage_core.store.task import FINAL, Status, Task

_UNEXPLAINED = {"cancelled": "its message was deleted", "interrupted": "its runner was lost"}
"""Why a task ended when no result says so."""
_SHOWN = ("runtime", "model", "parent", "workdir", "project", "permissions")


def status(task: Task) -> Status:
    try:
        with task.folder.lock():
            return lifecycle.observe(task)
    except FileNotFoundError:  # its agent was removed
        return "cancelled"


def task(task: Task, *, brief: bool = False) -> Json:
    """A task. A brief one has a preview for its text and no output, and so reads no big file."""
    try:
        with task.folder.lock():
            status, facts = lifecycle.observe(task), task.record()
            facts |= task.result() if status in FINAL and not brief else {}
            text = facts.get("text", "") if brief else inbox.text_of(task.message())
            asked = requests.of_task(task, running=status == "running")
    except FileNotFoundError:
        status, facts, text, asked = "cancelled", {"error": "its agent was removed"}, "", []
    if status == "running":
        asked += requests.pending_below(task)
    return {
        "id": task.id,
        "agent": task.folder.name,
        "from": facts.get("from"),
        "status": status,
        "attempt": facts.get("attempt", 1),
        "text": text,
        "output": facts.get("output", ""),
        "error": facts.get("error") or _UNEXPLAINED.get(status),
        "queued_at": facts.get("queued_at"),
        "started_at": facts.get("started_at"),
        "finished_at": facts.get("finished_at"),
        "usage": facts.get("usage"),
        "requests": asked,
    }


def agent(folder: AgentDir) -> Json:
    """An agent. One with damaged settings is still shown, with the `error`."""
    queued, claimed = len(inbox.entries(folder)), folder.has("run/current")
    if queued or claimed or folder.has(lifecycle.RESTART):
        supervisor.reconcile(folder)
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
        "queued": queued,
        "requests": [],
    }
    if folder.has("run/current"):
        with suppress(FileNotFoundError), folder.lock():
            view |= _at_work(folder)
    return view


def _at_work(folder: AgentDir) -> Json:
    running = Task.current(folder)
    if not running or lifecycle.observe(running) != "running":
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
