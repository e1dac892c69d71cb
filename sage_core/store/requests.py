"""Requests for approval, a file each in `requests/`, and the rules that people have saved."""

import json
import os
import time
from pathlib import Path

from sage_core.base import files, locks
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.protocol import permissions
from sage_core.protocol.permissions import Rights
from sage_core.store.home import AgentDir, Home
from sage_core.store.settings import Settings
from sage_core.store.task import Task, now
from sage_core.store.transaction import Transaction


def rights_of(folder: AgentDir, settings: Settings | None = None) -> Rights:
    """An agent's own rights, with the rules saved for its project."""
    settings = settings or folder.settings()
    saved = files.read_json(folder.home.path / "allow.json").get(_scope(settings), [])
    return Rights(settings.permissions, [*settings.allow, *saved])


def save_rules(folder: AgentDir, request: Json) -> None:
    """Allow this command from now on, with any further arguments, in the agent's project."""
    import shlex

    commands = permissions.rules_from(request)
    if not commands:
        raise SageError("only a plain command can become a rule; approve this one without `always`")
    path, scope = folder.home.path / "allow.json", _scope(folder.settings())
    with locks.locked(folder.home.run / "allow"):
        saved = files.read_json(path)
        saved[scope] = list(dict.fromkeys([*saved.get(scope, []), *map(shlex.join, commands)]))
        files.rewrite(path, json.dumps(saved, ensure_ascii=False, indent=2) + "\n")


def permits(home: Home, rights: Rights, workdir: Path, request: Json) -> bool | None:
    """As `Rights.decide`. No edit of the store is free, even where a workdir holds it."""
    kind, paths = request["kind"], request["paths"]
    if kind == "edit" and any(home.keeps(workdir / os.path.expanduser(path)) for path in paths):
        kind = "other"
    return rights.decide(kind, request["command"], paths, workdir)


def open_request(tx: Transaction, task: Task, asked: Json, patience: float) -> Json:
    folder = task.folder
    request: Json = {
        "id": f"r-{os.urandom(4).hex()}",
        "agent": folder.name,
        "task": task.id,
        "expires": now() + patience,
        "answer": None,
    } | asked
    (folder / "requests").mkdir(exist_ok=True)
    files.write_json(_path(folder, request["id"]), request)
    tx.update(task, requests=[*task.record().get("requests", []), request["id"]])
    tx.publish("request", task_id=task.id, request=request["id"], text=request["tool"])
    return request


def read(folder: AgentDir, request_id: str) -> Json:
    return files.read_cache(_path(folder, request_id))


def answer(tx: Transaction, request_id: str, verdict: str, by: str) -> Json:
    """Answer a request, unless it has an answer already."""
    folder = tx.folder
    request = read(folder, request_id)
    if request and not request.get("answer"):
        request |= {"answer": verdict, "by": by, "answered_at": round(time.time(), 3)}
        files.write_json(_path(folder, request_id), request)
        tx.publish("approve", by=by, task_id=request["task"], text=f"{verdict}: {request['tool']}")
    return request


def of_task(task: Task, *, running: bool) -> list[Json]:
    """A task's requests that still wait or were refused. None waits once it has stopped."""
    requests = filter(None, (read(task.folder, each) for each in task.record().get("requests", [])))
    unanswered = None if running else "expired"
    shown = (each | {"answer": each.get("answer") or unanswered} for each in requests)
    return [each for each in shown if each["answer"] != "allowed"]


def pending(task: Task) -> list[Json]:
    """What a running task is waiting for."""
    return [each for each in of_task(task, running=True) if not each["answer"]]


def pending_below(task: Task) -> list[Json]:
    """What the tasks that it delegated are waiting for, and theirs in turn."""
    running = (each for each in task.delegated() if each.status() == "running")
    return [request for each in running for request in pending(each) + pending_below(each)]


def _path(folder: AgentDir, request_id: str) -> Path:
    return folder / f"requests/{request_id}.json"


def _scope(settings: Settings) -> str:
    return settings.project or settings.workdir
