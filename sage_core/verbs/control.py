"""Steering, stopping and approving."""

from pathlib import Path
from typing import Annotated

from sage_core import files
from sage_core.caller import Caller
from sage_core.errors import SageError, UsageError
from sage_core.events import Json
from sage_core.store import (
    approvals,
    bell,
    control,
    delegation,
    inbox,
    lifecycle,
    roster,
    runners,
    steering,
    trace,
    views,
)
from sage_core.store.home import Folder
from sage_core.store.task import FINAL, Task
from sage_core.text import preview
from sage_core.verbs.arguments import AgentName, TaskId


def steer(
    caller: Caller,
    *,
    agent: AgentName,
    text: Annotated[str, "The correction."] = "",
    restart: Annotated[bool, "Stop it and all its descendants, and run the task again."] = False,
    once: Annotated[bool, "For the present task only, not for later ones."] = False,
    clear: Annotated[bool, "End the standing steers."] = False,
) -> Json:
    """Correct an agent's course, in the middle of a turn where its runtime can."""
    folder = caller.home.folder(agent)
    if not (text.strip() or clear):
        raise UsageError("the steer is empty; give a text, or use clear to end the standing ones")
    inbox.check_size(len(text.encode()), caller.home.config().limits.message_bytes)
    delivered = "restart" if restart else "next"
    with folder.lock():
        if clear:
            steering.clear(folder)
        if text.strip() and not restart:
            delivered = steering.steer(folder, text, once=once)
    _trace(caller, "steer", folder, text=preview(text) or "(cleared)", delivered=delivered)
    if restart:
        control.restart(folder, text, once=once)
    bell.ring(folder, "state")
    return views.agent(folder) | {"delivered": delivered}


def cancel(caller: Caller, *, task: TaskId) -> Json:
    """End a task, with its processes and the tasks that it delegated."""
    found = Task.named(caller.home, task)
    control.cancel([found], f"cancelled by {caller.name}")
    if caller.own:
        delegation.collect(caller.own, [task])
    return views.task(found)


def retry(caller: Caller, *, task: TaskId) -> Json:
    """Run a failed, cancelled or interrupted task again, under the same id."""
    found = Task.named(caller.home, task)
    folder = found.folder
    if caller.own:
        delegation.owe(caller.own, found)
    with folder.lock():
        status = lifecycle.observe(found)
        if status == "done" or not found.message():
            why = "is done" if status == "done" else "has lost its message"
            raise SageError(f"{task} {why}; send the text again for a new task")
        if caller.own:
            control.check_not_restarting(caller.own)
        if status in FINAL:
            lifecycle.retry(found)
        runners.release(folder)
        runners.wake(folder)
    return views.task(found)


def start(caller: Caller, *, agent: AgentName) -> Json:
    """Let an agent's queue go on, and keep its runner up while it is idle."""
    folder = caller.home.folder(agent)
    folder.settings()  # damage is reported here, not left in a log
    with folder.lock():
        files.write(folder / runners.KEPT_UP, "")
        runners.release(folder)
        runners.wake(folder)
    bell.ring(folder, "state")
    return views.agent(folder)


def stop(caller: Caller, *, agent: AgentName) -> Json:
    """Cancel what an agent is doing, and hold its queue until the next start or send."""
    folder = caller.home.folder(agent)
    control.stop([folder], f"stopped by {caller.name}")
    if caller.own:  # it has given these up, and must not be kept waiting for them
        delegation.collect(
            caller.own, [name.removesuffix(".json") for name in inbox.entries(folder)]
        )
    _trace(caller, "stop", folder)
    return views.agent(folder)


def remove(
    caller: Caller,
    *,
    agent: AgentName,
    force: Annotated[bool, "Drop its files even if they are unmerged, or others use them."] = False,
) -> Json:
    """Stop an agent and delete its folder. A workdir that sage did not make is left alone."""
    from sage_core.git import checkpoints, worktrees

    folder = caller.home.folder(agent)
    record = folder.setting("worktree")
    if not force:
        _refuse_tenants(folder, Path(record["path"]) if record else folder / "workspace")
        if record:
            worktrees.refuse_unmerged(record)
    control.stop([folder], f"removed by {caller.name}")
    view = views.agent(folder)
    if record:
        worktrees.drop(record, force=force)
    if project := folder.setting("project"):
        checkpoints.forget(Path(project), agent)
    roster.dismiss(folder)
    _trace(caller, "remove", folder)
    return view


def approve(
    caller: Caller,
    *,
    request: Annotated[str, "The request's id."],
    allow: Annotated[bool, "Whether to allow it."] = True,
    always: Annotated[bool, "Allow this command from now on, in the whole project."] = False,
) -> Json:
    """Answer an agent's request for approval."""
    folder = approvals.owner(caller.home, request)
    verdict = "allowed" if allow else "denied"
    if always and (caller.model or not allow):
        raise SageError("only a person can save a rule, and only by allowing; leave out always")
    with folder.lock():
        lifecycle.recover(folder)
        asked, current = approvals.read(folder, request), Task.current(folder)
        if not (current and asked in approvals.pending(current)):
            if asked.get("answer") != verdict:
                state = asked.get("answer") or "expired"
                raise SageError(f"{request} is {state} already; `sage status` shows what waits")
        elif allow and not caller.may_allow(asked):
            raise SageError(
                f"you cannot allow what you may not do yourself; a person can, with "
                f"`sage approve {request}`"
            )
        if always:
            approvals.save_rules(folder, asked)
        approvals.answer(folder, request, verdict, caller.name)
    return views.agent(folder)


def _refuse_tenants(owner: Folder, place: Path) -> None:
    """An agent's worktree or workspace goes with it, and may be where others put their work."""
    for other in owner.home.folders():
        source = (other.setting("worktree") or {}).get("source")
        needed = Path(source or other.setting("workdir") or "")
        if other.name != owner.name and needed.is_relative_to(place):
            how = "merges into" if source else "works in"
            raise SageError(
                f"{other.name} {how} the files of {owner.name}; remove it first, or use --force"
            )


def _trace(caller: Caller, kind: str, folder: Folder, **fields: str) -> None:
    trace.record(caller.home, kind, {"from": caller.name, "agent": folder.name, **fields})
