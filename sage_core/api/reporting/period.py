"""What happened in a period to the agents that a caller sees, and to those that are gone."""

import time
from collections.abc import Iterator
from itertools import takewhile

from sage_core.api.caller import Caller
from sage_core.base.json import Json
from sage_core.protocol.tasks import Usage
from sage_core.store import trace
from sage_core.store.home import AgentDir, Home
from sage_core.store.task import Task

DAY = 86400


def start(since: float) -> float:
    return max(0.0, round(time.time() - since, 3))


def entries(home: Home, began: float) -> Iterator[Json]:
    """Those of the trace, the latest first."""
    return takewhile(lambda entry: entry.get("ts", began) >= began, trace.latest_first(home))


def usages(folder: AgentDir, began: float) -> list[Usage]:
    """Of its tasks that have not ended, or ended in the period. A task counts whole."""
    records = (task.record() for task in Task.all_of(folder))
    recent = (each for each in records if (each.get("finished_at") or began) >= began)
    return [usage for each in recent if (usage := each.get("usage"))]


def removed(caller: Caller, root: str | None, began: float) -> list[Json]:
    """How each task ended that has been deleted since, with its agent or without.

    Only the trace knows, and it names no project, so a caller that is held to one is told nothing.
    """
    if not sees_all(caller, root):
        return []
    endings: dict[str, Json] = {}
    for entry in entries(caller.home, began):
        if entry["type"] == "done" and entry.keys() >= {"agent", "task_id"}:
            endings.setdefault(entry["task_id"], entry)
    return [
        entry
        for task_id, entry in endings.items()
        if not Task(AgentDir(caller.home, entry["agent"]), task_id).exists()
    ]


def sees_all(caller: Caller, root: str | None) -> bool:
    return not root and caller.projects is None and not caller.is_sandboxed
