"""Looking at agents, tasks and what they cost."""

from contextlib import suppress
from itertools import islice
from typing import Annotated

from sage_core.caller import Caller
from sage_core.errors import SageError
from sage_core.events import Json
from sage_core.store import lifecycle, runners, views
from sage_core.store import trace as trace_log
from sage_core.store.home import Folder
from sage_core.store.task import FINAL, Task
from sage_core.verbs.arguments import AgentName, TaskId

Subtree = Annotated[str | None, "Only this agent and its descendants."]


def status(caller: Caller, *, agent: Subtree = None) -> Json:
    """Show the agents: what each is doing, and what waits for approval."""
    shown = [views.agent(folder) for folder in _subtree(caller, agent)]
    return {"agents": [each for each in shown if caller.sees(each["project"])]}


def peek(
    caller: Caller,
    *,
    agent: AgentName,
    cursor: Annotated[str | None, "From an earlier peek, to get only what is new."] = None,
    limit: Annotated[int, "The most events. A run of streamed text counts as one."] = 30,
    room: Annotated[int, "Roughly the most bytes of events."] = 1 << 20,
) -> Json:
    """Show an agent's latest text and tool calls, and the files that its task has changed."""
    from sage_core import changes, history

    folder = caller.home.folder(agent)
    runners.tend(folder)
    page = history.read(folder.history, cursor, limit, room)
    last = history.read(folder.history, None, 1, 0).events
    task = Task.current(folder) or (Task(folder, last[0].get("task", "")) if last else None)
    return page._asdict() | {"files": changes.of_task(task) if task else []}


def result(
    caller: Caller,
    *,
    task: TaskId,
    offset: Annotated[int, "Characters of the output to skip."] = 0,
) -> Json:
    """Show a task, finished or not, with its output."""
    found = Task.named(caller.home, task)
    runners.tend(found.folder)
    view = views.task(found)
    if view["status"] == "running":
        view["output"] = lifecycle.output_so_far(found)
    elif view["status"] in FINAL and caller.own:
        from sage_core.store import delegation

        delegation.collect(caller.own, [task])
    return view | {"output": view["output"][offset:]}


def tasks(
    caller: Caller,
    *,
    agent: Annotated[str | None, "Only this agent's."] = None,
    limit: Annotated[int, "The most tasks for each agent."] = 20,
) -> Json:
    """List the latest tasks, with a preview of each text and no output."""
    found: list[Json] = []
    for folder in [caller.home.folder(agent)] if agent else _visible(caller, None):
        runners.tend(folder)
        with suppress(FileNotFoundError):
            latest = sorted(Task.all_of(folder), key=_age, reverse=True)[:limit]
            found += (views.task(task, brief=True) for task in reversed(latest))
    return {"tasks": sorted(found, key=lambda each: each["queued_at"] or 0)}


def trace(
    caller: Caller,
    *,
    agent: Annotated[str | None, "Only what this agent sent, received or did."] = None,
    limit: Annotated[int, "The most entries."] = 50,
) -> Json:
    """Show who asked whom for what, how long it took and what it cost."""
    entries = (
        entry
        for entry in trace_log.latest_first(caller.home)
        if not agent or agent in (entry.get("from"), entry.get("to"), entry.get("agent"))
    )
    return {"entries": list(islice(entries, limit))[::-1]}


def usage(caller: Caller, *, agent: Subtree = None) -> Json:
    """Total the tokens and cost of each agent and its subtree. An unknown cost is null."""
    from sage_core.store import spend

    folders = _visible(caller, agent)
    own = {folder.name: spend.usages(folder) for folder in folders}
    under: dict[str, list[Json]] = {name: [] for name in own}
    for folder in folders:
        for above in folder.lineage():
            under.get(above.name, []).extend(own[folder.name])
    rows = [
        {
            "name": folder.name,
            "parent": folder.parent(),
            "own": spend.total(own[folder.name]),
            "subtree": spend.total(under[folder.name]),
        }
        for folder in folders
    ]
    return {"agents": rows, "total": spend.total(each for name in own for each in own[name])}


def _subtree(caller: Caller, agent: str | None) -> list[Folder]:
    if not agent:
        return caller.home.folders()
    root = caller.home.folder(agent)
    return [root, *root.descendants()]


def _visible(caller: Caller, agent: str | None) -> list[Folder]:
    visible = []
    for folder in _subtree(caller, agent):
        with suppress(SageError):
            caller.check_sees(folder)
            visible.append(folder)
    return visible


def _age(task: Task) -> tuple[int, float]:
    record = task.record()
    return abs(record.get("seq") or 0), record.get("queued_at") or 0
