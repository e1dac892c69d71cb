"""Going back to an earlier turn, and going on from one as another agent."""

import os
import re
import shutil
from pathlib import Path
from typing import Annotated

from sage_core import events, jsonl
from sage_core import history as log
from sage_core.caller import Caller
from sage_core.errors import SageError, UsageError
from sage_core.events import Event, Json
from sage_core.git import checkpoints, repo, snapshots
from sage_core.permissions import Rights
from sage_core.store import bell, lifecycle, roster, timeline, trace, views
from sage_core.store.home import Folder, check_name
from sage_core.store.settings import Settings
from sage_core.store.task import Task
from sage_core.verbs.arguments import AgentName
from sage_core.verbs.create import establish

_INHERITED = ("instructions.md", "steer.md", "handler.sh")
_MOVED = "Your files have been copied from {old} to {new}. From now on, work only in the copy."


def history(caller: Caller, *, agent: AgentName) -> Json:
    """List an agent's turns, by the numbers that rewind and fork take."""
    return {"agent": agent, "turns": timeline.turns(caller.home.folder(agent).history)}


def rewind(
    caller: Caller,
    *,
    agent: AgentName,
    to: Annotated[int | None, "The last turn to keep, as history numbers it. 0 keeps none."] = None,
    files: Annotated[bool, "Put the files back too, as they were before the next turn."] = False,
    undo: Annotated[bool, "Take back the last rewind, with its files."] = False,
) -> Json:
    """Make an agent forget its later turns. The rewind can be undone."""
    if undo == (to is not None):
        raise UsageError("rewind needs either `to`, a turn that history lists, or `undo`")
    folder = caller.home.folder(agent)
    with folder.lock():
        lifecycle.recover(folder)
        if task := Task.current(folder):
            raise SageError(f"{agent} is at work; wait, or `sage cancel {task.id}`, then rewind")
        if undo:
            kept, checkpoint = timeline.last_kept(folder)
            restored = _go_back(caller, folder, checkpoint, "undone-")
            timeline.copy(kept, folder.history)
            kept.unlink()
            kept.with_suffix(".checkpoint").unlink(missing_ok=True)
        else:
            size, dropped = timeline.after(folder, to)
            if not dropped:
                raise SageError(f"{agent} has nothing after turn {to}; choose an earlier one")
            restored = _go_back(caller, folder, _files_before(dropped) if files else None)
            moves = _moves_after(folder, size)
            timeline.copy(folder.history, folder.history, size)
            if moves:
                log.append(folder.history, moves)
    text = "undone" if undo else f"to turn {to}"
    trace.record(caller.home, "rewind", {"from": caller.name, "agent": agent, "text": text})
    bell.ring(folder, "events", "state")
    return views.agent(folder) | restored


def fork(
    caller: Caller,
    *,
    agent: AgentName,
    name: Annotated[str | None, "The new agent's name."] = None,
    to: Annotated[int | None, "The last turn that it remembers. The default is all."] = None,
    runtime: Annotated[str | None, "Another runtime, to hand the conversation to."] = None,
    model: Annotated[str | None, "Another model, as the runtime names it."] = None,
) -> Json:
    """Copy an agent's memory and files to a new agent, on the same runtime or another."""
    home, folder = caller.home, caller.home.folder(agent)
    settings = folder.settings()
    name = check_name(name or roster.fresh_name(home, agent))
    roster.check_room(caller, name, settings.parent)
    if runtime and runtime != settings.runtime:
        settings = settings._replace(runtime=runtime, model=None, args=[], options={})
    size, dropped = timeline.after(folder, to)
    moves = _moves_after(folder, size)
    own = settings.workdir == str(folder / "workspace")
    source, checkpoint = ("", None) if own else _starting_point(folder, settings, dropped)

    def furnish(draft: Path) -> None:
        timeline.copy(folder.history, draft / folder.history.name, size)
        for part in _INHERITED:
            if (folder / part).exists():
                shutil.copy(folder / part, draft)
        for part in ("blobs", "workspace"):
            if (folder / part).exists():
                shutil.copytree(folder / part, draft / part, symlinks=True, dirs_exist_ok=True)

    wanted = settings._replace(workdir=source, model=model or settings.model)
    new = establish(caller, name, wanted, furnish, isolated=bool(checkpoint), checkpoint=checkpoint)
    if (workdir := new.settings().workdir) != settings.workdir:  # it remembers the old paths
        moves.append(events.message(_MOVED.format(old=settings.workdir, new=workdir), "system"))
    if moves:
        log.append(new.history, moves)
    if checkpoint:
        checkpoints.share(Path(source), agent, name)
    entry = {"from": caller.name, "agent": name, "text": f"from {agent}, on {settings.runtime}"}
    trace.record(home, "fork", entry)
    return views.agent(new)


def _go_back(caller: Caller, folder: Folder, checkpoint: str | None, prefix: str = "") -> Json:
    """Keep the present, then restore the files of a checkpoint if one is given."""
    if not checkpoint:
        timeline.keep(folder, None, prefix)
        return {"files": [], "before": None}
    caller.check_grants(Rights("edit"), "restoring files")
    settings = folder.settings()
    workdir = Path(settings.workdir)
    checkout = repo.require(workdir)
    for other in caller.home.folders():
        at_work = other.name != caller.agent and other.has_runner() and Task.current(other)
        if at_work and repo.find(Path(other.settings().workdir)) == checkout:
            raise SageError(f"{other.name} is at work on the same files; wait for it, then rewind")
    present = checkpoints.take(workdir, folder.name, folder / "run")
    assert present
    snapshots.plan(checkout, present, checkout.tree_of(checkpoint))  # a refusal is nothing to undo
    timeline.keep(folder, present, prefix)
    source = repo.find(Path(settings.worktree["source"])) if settings.worktree else None
    return {"files": checkpoints.restore(workdir, checkpoint, present, source), "before": present}


def _moves_after(folder: Folder, size: int | None) -> list[Event]:
    """The notes of earlier forks that a cut would drop, though the turns before it need them."""
    if not size:
        return []
    pattern = re.compile(_MOVED.partition("{")[0].encode())
    with log.opened(folder.history) as descriptor:
        found = jsonl.search(descriptor, size, os.fstat(descriptor).st_size, pattern)
        said = (each for _, batch in found for each in batch if each["type"] == "message")
        return [each for each in said if each.get("source") == "system"]


def _files_before(turn: timeline.Turn) -> str:
    if not turn["checkpoint"]:
        raise SageError(
            f"the files before turn {turn['turn']} were not saved, as that needs a workdir in a "
            "git repository; rewind without --files"
        )
    return turn["checkpoint"]


def _starting_point(
    folder: Folder, settings: Settings, dropped: timeline.Turn | None
) -> tuple[str, str | None]:
    """The folder that a fork merges into, and the checkpoint of its files if they can be copied."""
    workdir = source = Path(settings.workdir)
    if record := settings.worktree:
        source = record["source"] / workdir.relative_to(record["path"])
    checkpoint = (dropped and dropped["checkpoint"]) or checkpoints.take(
        workdir, folder.name, folder / "run"
    )
    if record and not checkpoint:  # the worktree was deleted by hand
        checkpoint = checkpoints.last(source, folder.name) or record["start"]
    return str(source), checkpoint
