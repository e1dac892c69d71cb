"""Seeing what an agent changed, and taking it."""

import os
from pathlib import Path
from typing import Annotated

from sage_core import dispatch
from sage_core.caller import Caller
from sage_core.errors import SageError
from sage_core.events import Json
from sage_core.git import merges, repo, snapshots, worktrees
from sage_core.git.diffs import Diff
from sage_core.permissions import Rights
from sage_core.store import lifecycle, trace
from sage_core.store.home import Folder
from sage_core.store.task import Task
from sage_core.text import wellformed
from sage_core.verbs.arguments import AgentName

_RESOLVE = """\
Your changes conflict with others that were made meanwhile, which have now been brought into \
your files. Keep those other changes. Resolve the conflicts in: {files}
In each, the other side comes after `<<<<<<<` and yours after `=======`. Combine them and remove \
the markers. A file with no markers is binary, or was deleted on one side: check that it is as it \
should be. `git show {before}:PATH` gives a file as you had it. You need not commit."""


def diff(
    caller: Caller,
    *,
    agent: AgentName,
    path: Annotated[str | None, "Only this file, with its text before and after."] = None,
    stat: Annotated[bool, "List the files, without the patch."] = False,
    binary: Annotated[bool, "Put the bytes of binary files in the patch, for git apply."] = False,
) -> Json:
    """Show an agent's unmerged changes, or without a worktree those since its last task began."""
    found, skipped = _changes(caller.home.folder(agent))
    files, extra = found.files(), {}
    if path := path and os.path.normpath(path):
        if not (files := [each for each in files if each["path"] == path]):
            raise SageError(f"{agent} has not changed {path}; `diff --stat` lists the paths")
        extra = dict(zip(("before", "after"), found.texts(files[0]), strict=True))
    only = (files[0]["old_path"], path) if path else ()
    return {
        "agent": agent,
        "root": str(found.repo.root),
        "files": files,
        "skipped": [wellformed(each) for each in skipped],
        "patch": "" if stat else found.patch(*only, binary=binary),
    } | extra


def merge(
    caller: Caller,
    *,
    agent: AgentName,
    commit: Annotated[bool, "Commit the agent's changes, and nothing else."] = False,
    message: Annotated[str | None, "The commit's message. It implies commit."] = None,
    resolve: Annotated[bool, "On a conflict, give the agent the task of resolving it."] = False,
) -> Json:
    """Bring in an agent's changes from its worktree. A conflict changes nothing."""
    folder = caller.home.folder(agent)
    if not (record := folder.settings().worktree):
        raise SageError(f"{agent} has no worktree, so its changes are in place; see `sage diff`")
    if commit and not (message or "").strip():
        asked = (task.get("text") or "" for task in _latest_first(folder))
        own = (text for text in asked if not text.startswith(_RESOLVE[:40]))
        message = next(own, "") or f"Merge the work of {agent}"
    caller.check_grants(Rights("edit", ["git commit"] if message else []), "that merge")
    outcome, handed = merges.merge(record, message), None
    if outcome["conflicts"] and resolve:
        caller.check_commands(folder)
        with folder.lock():
            lifecycle.recover(folder)
            if Task.current(folder):
                raise SageError(f"there are conflicts, but {agent} is at work; wait, then merge")
            before = merges.hand_back(record)
        text = _RESOLVE.format(files=", ".join(outcome["conflicts"]), before=before[:12])
        handed = dispatch.call(caller, "send", {"agent": agent, "text": text})["id"]
    summary = f"{outcome['status']}: {repo.listed(outcome['conflicts'] or outcome['files'])}"
    trace.record(caller.home, "merge", {"from": caller.name, "agent": agent, "text": summary})
    return {"agent": agent, "into": record["source"], **outcome, "task": handed}


def _changes(folder: Folder) -> tuple[Diff, list[str]]:
    settings = folder.settings()
    if record := settings.worktree:
        tree, skipped = worktrees.work(record)
        return Diff(worktrees.checkout(record), record["base"], tree), skipped
    if not settings.project:
        raise SageError(
            f"{folder.name} does not work in a git repository, so there is nothing to compare "
            f"with; `sage peek {folder.name}` lists the files that it wrote"
        )
    found = repo.require(Path(settings.workdir))
    now = snapshots.take(found, folder / "run").tree
    since = next((task["checkpoint"] for task in _latest_first(folder) if "checkpoint" in task), "")
    return Diff(found, found.tree_of(since) if since else now, now), []


def _latest_first(folder: Folder) -> list[Json]:
    """The records of the tasks that have started."""
    started = (
        record for task in Task.all_of(folder) if (record := task.record()).get("started_at")
    )
    return sorted(started, key=lambda record: record["started_at"], reverse=True)
