"""What a caller may type for a task or a request: its id, the start of one, or its agent's name."""

from sage_core.base import files
from sage_core.base.errors import Call, SageError
from sage_core.store import inbox
from sage_core.store.home import AgentDir, Home
from sage_core.store.task import Task

_SHORTEST = 3
"""Fewer characters, as in `t-` or `r-`, are no part of any one id."""


def task(home: Home, given: str) -> Task:
    if found := Task.find(home, given):
        return found
    if folder := home.find(given):
        if latest := _latest_task(folder):
            return latest
        hint = (Call("send"), " gives it one")
        raise SageError(f"{given} has had no task yet", code="not_found", hint=hint)
    owners = {each.id: folder for folder in home.folders() for each in Task.all_of(folder)}
    if task_id := _completed(given, list(owners)):
        return Task(owners[task_id], task_id)
    return Task.named(home, given)


def request(home: Home, given: str) -> tuple[AgentDir, str]:
    """The agent that made a request, and its id."""
    from sage_core.store import requests

    if folder := home.find(given):
        current = Task.current(folder)
        if waiting := current and requests.pending(current):
            return folder, waiting[-1]["id"]
        hint = (Call("status"), " shows those that do")
        raise SageError(f"{given} waits for no answer", code="not_found", hint=hint)
    owners = {
        name.removesuffix(".json"): folder
        for folder in home.folders()
        for name in files.names(folder / "requests")
    }
    if request_id := given if given in owners else _completed(given, list(owners)):
        return owners[request_id], request_id
    hint = (Call("status"), " shows those that wait")
    raise SageError(f"there is no request {given[:80]!r}", code="not_found", hint=hint)


def _latest_task(folder: AgentDir) -> Task | None:
    with folder.lock():
        queued = inbox.queued(folder)
        return queued[-1] if queued else Task.current(folder) or Task.ended_last(folder)


def _completed(prefix: str, ids: list[str]) -> str | None:
    found = sorted(each for each in ids if len(prefix) >= _SHORTEST and each.startswith(prefix))
    if len(found) > 1:
        raise SageError(
            f"{prefix!r} is the start of {len(found)} ids, such as {found[0]} and {found[-1]}",
            code="invalid_argument",
            hint="give more of it",
        )
    return found[0] if found else None
