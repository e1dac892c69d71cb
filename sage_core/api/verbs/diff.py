"""Seeing what an agent changed."""

import os
from pathlib import Path
from typing import Annotated

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.base.text import wellformed
from sage_core.git import repo, snapshots, worktrees
from sage_core.git.diffs import Diff
from sage_core.store.home import AgentDir
from sage_core.store.task import started_records


@verb(targets=["agent"], needs=Right.SEE)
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
        if not (files := [each for each in files if each.path == path]):
            raise SageError(f"{agent} has not changed {path}; `diff --stat` lists the paths")
        extra = dict(zip(("before", "after"), found.texts(files[0]), strict=True))
    return {
        "agent": agent,
        "root": str(found.repo.root),
        "files": [each.shown() for each in files],
        "skipped": [wellformed(each) for each in skipped],
        "patch": "" if stat else found.patch(files, binary=binary),
    } | extra


def _changes(folder: AgentDir) -> tuple[Diff, list[str]]:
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
    since = next(
        (task["checkpoint"] for task in started_records(folder) if "checkpoint" in task), ""
    )
    return Diff(found, found.tree_of(since) if since else now, now), []
