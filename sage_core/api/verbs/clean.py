"""Reclaiming space."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base import files, locks
from sage_core.base.json import Json
from sage_core.protocol.tasks import FINAL
from sage_core.store import inbox, lifecycle, spend, trace
from sage_core.store.home import AgentDir
from sage_core.store.task import Task
from sage_core.store.transaction import transaction

_ABANDONED = 3600
"""Seconds after which a draft is certainly one that a crash left behind."""


@verb(targets=[], needs=Right.PERSON)
def clean(
    caller: Caller,
    *,
    older_than: Annotated[
        float | None, "Also delete the tasks, keys and trace that ended this many seconds ago."
    ] = None,
) -> Json:
    """Delete what crashes left behind, and old finished tasks if asked. Live work is spared."""
    home, now = caller.home, time.time()
    folders = [*home.folders(), home.mailbox(None)]
    doomed = [path for path in home.agents.glob(".*-*") if _older(path, now - _ABANDONED)]
    for folder in folders:
        for place in ("", "inbox", "results", "requests", "run", "keys"):
            drafts = (folder / place).glob(".????????????.tmp")
            doomed += (path for path in drafts if _older(path, now - _ABANDONED))
    freed, count = sum(map(_delete, doomed)), 0
    if older_than is not None:
        needed = {task_id for folder in home.folders() for task_id in _needed_by(folder)}
        for folder in folders:
            with suppress(FileNotFoundError):
                sizes = [
                    size
                    for task in Task.all_of(folder)
                    if task.id not in needed and (size := _forget(task, now - older_than))
                ]
                freed, count = freed + sum(sizes), count + len(sizes)
                freed += _forget_keys(folder, now - older_than)
        trace.forget(home, lambda entry: entry.get("ts", 0) < now - older_than)
    return {"tasks": count, "bytes": freed}


def _needed_by(folder: AgentDir) -> list[str]:
    """The tasks whose outputs this agent's live work has still to read."""
    with suppress(FileNotFoundError), transaction(folder) as tx:
        live = [*filter(None, [Task.current(folder)]), *inbox.Queue().tasks(tx)]
        after = [each for task in live for each in task.message().get("after") or ()]
        return after + [each for task in live for each in task.record().get("sent", {})]
    return []


def _forget(task: Task, before: float) -> int:
    """Delete a task that ended before a time. Its result goes last, so it never runs again."""
    with transaction(task.folder) as tx:
        record = task.record()
        ended = record.get("finished_at") or record.get("queued_at") or 0
        if lifecycle.recovered_status(tx, task) not in FINAL or ended > before:
            return 0
        spend.carry(tx, [usage] if (usage := record.get("usage")) else [])
        requests = [task.folder / f"requests/{each}.json" for each in record.get("requests", [])]
        parts = [task.queued_file, task.file("task"), task.file("status"), task.file("result")]
        return sum(map(_delete, [*requests, *parts]))


def _forget_keys(sender: AgentDir, before: float) -> int:
    freed = 0
    for path in (sender / "keys").glob("*.json"):
        with locks.locked(lock := path.with_suffix(".lock")):
            key = files.read_cache(path)
            task = Task(AgentDir(sender.home, key.get("agent", "")), key.get("task", ""))
            if _older(path, before) and not task.exists():
                freed += _delete(path) + _delete(lock)
    return freed


def _older(path: Path, before: float) -> bool:
    with suppress(FileNotFoundError):
        return path.lstat().st_mtime <= before
    return False


def _delete(path: Path) -> int:
    """Delete a file or folder, and tell how many bytes the file had."""
    with suppress(FileNotFoundError):
        size = os.lstat(path).st_size
        shutil.rmtree(path, ignore_errors=True) if path.is_dir() else path.unlink()
        return size
    return 0
