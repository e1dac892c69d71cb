"""One task on several runtimes at once. This uses other operations and nothing else."""

import os
from typing import Annotated

import anyio

from sage_core.api.arguments import Retries, Timeout, Verify
from sage_core.api.caller import Caller
from sage_core.api.dispatch import call_async
from sage_core.api.sending import RETRIES
from sage_core.api.verb import Right, verb
from sage_core.base.errors import SageError, UsageError
from sage_core.base.json import Json
from sage_core.protocol.permissions import Level
from sage_core.protocol.results import Race, RaceEntry


@verb(targets=["agents"], needs=Right.SEE)
async def race(
    caller: Caller,
    *,
    text: Annotated[str | None, "The task."] = None,
    runtimes: Annotated[list[str] | None, "The runtimes, or presets, that compete."] = None,
    verify: Verify = None,
    retries: Retries = RETRIES,
    timeout: Timeout = None,
    permissions: Annotated[Level | None, "What each may do unasked. The default is edit."] = None,
    allow: Annotated[list[str] | None, "Commands that each may run unasked, by prefix."] = None,
    agents: Annotated[list[str] | None, "Go on with the race of these agents instead."] = None,
    wait: Annotated[bool, "Wait until all have ended, or one needs an approval."] = True,
) -> Race:
    """Run one task in a worktree per runtime, and rank them."""
    if bool(agents) == bool(text or runtimes) or not (agents or (text and runtimes)):
        raise UsageError("a race needs a text and runtimes, or else the agents of an earlier one")
    if text and runtimes:
        task = {"text": text, "verify": verify, "retries": retries, "timeout": timeout}
        agents = await _enter(caller, runtimes, {"permissions": permissions, "allow": allow}, task)
    awaited = {"agents": agents, "timeout": None if wait else 0}
    tasks = (await call_async(caller, "wait", awaited))["tasks"]
    entries = sorted([await _entry(caller, task) for task in tasks], key=_rank)
    finished = all(task["finished_at"] for task in tasks)
    won = finished and entries and _rank(entries[0])[:2] == (False, False)
    return {
        "entries": entries,
        "finished": finished,
        "winner": entries[0]["agent"] if won else None,
    }


async def _enter(caller: Caller, runtimes: list[str], settings: Json, task: Json) -> list[str]:
    """Make every agent before any starts, so that one which cannot run costs nothing."""
    presets, mark = caller.home.config().presets, os.urandom(2).hex()
    agents: list[str] = []
    try:
        for place, runtime in enumerate(runtimes):
            repeat = f"-{place + 1}" if runtimes.count(runtime) > 1 else ""
            chosen = {"preset" if runtime in presets else "runtime": runtime}
            own = {"name": f"{runtime[:50]}-{mark}{repeat}", "workdir": ".", "worktree": True}
            agents.append((await call_async(caller, "create", settings | chosen | own))["name"])
        for agent in agents:
            await call_async(caller, "send", task | {"agent": agent})
    except BaseException:
        with anyio.CancelScope(shield=True):
            for agent in agents:
                await call_async(caller, "remove", {"agent": agent, "force": True})
        raise
    return agents


async def _entry(caller: Caller, task: Json) -> RaceEntry:
    try:
        files = (await call_async(caller, "diff", {"agent": task["agent"], "stat": True}))["files"]
    except SageError as error:
        files, task = [], task | {"error": task["error"] or str(error)}
    timed = task["started_at"] and task["finished_at"]
    return {
        "agent": task["agent"],
        "task": task["id"],
        "status": task["status"],
        "error": task["error"],
        "seconds": round(task["finished_at"] - task["started_at"], 3) if timed else None,
        "usage": task["usage"],
        "files": len(files),
        "added": sum(each["added"] for each in files),
        "removed": sum(each["removed"] for each in files),
        "requests": task["requests"],
    }


def _rank(entry: RaceEntry) -> tuple[bool, bool, float]:
    """The winner is the fastest of those that are done and changed something."""
    return entry["status"] != "done", not entry["files"], entry["seconds"] or 0
