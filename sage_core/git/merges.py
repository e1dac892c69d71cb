"""Bring a worktree's changes into the checkout that it came from.

The merge is worked out in memory from three snapshots, so a conflict changes nothing. The
worktree's base then moves up, which is what lets the next merge bring only what is new.
"""

import re
from pathlib import Path
from typing import Literal, TypedDict

from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.base.text import wellformed
from sage_core.git import snapshots, worktrees
from sage_core.git.repo import IDENTITY, Repo, fields, line, listed, locked, require
from sage_core.git.snapshots import Change
from sage_core.git.worktrees import combine

_MARKER = r"^(<{7}|>{7}) [0-9a-f]+\^\{/"
_UNFINISHED = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")


class Outcome(TypedDict):
    status: Literal["merged", "unchanged", "conflict"]
    files: list[str]
    conflicts: list[str]
    skipped: list[str]
    """Changed, but not carried: submodules, other repositories and very large new files."""
    commit: str | None
    before: str | None
    """A snapshot of the files as the merge found them, kept as long as the worktree."""


class _CommitFailed(Exception):
    """What git and its hooks said."""


def merge(record: Json, message: str | None = None) -> Outcome:
    """Merge as uncommitted edits, or with a `message` as a commit of the agent's changes alone."""
    origin = require(Path(record["source"]))
    with locked(origin.common_dir):
        _roll_back(origin, record)
        theirs, skipped = worktrees.work(record)
        ours = snapshots.take(origin).tree
        merged, conflicts = combine(origin, record["base"], ours, theirs)
        if conflicts := conflicts or _still_marked(origin, record["base"], theirs):
            return _outcome([], conflicts, skipped)
        edits = snapshots.plan(origin, ours, merged)
        plan = _plan_commit(origin, record["base"], theirs) if message else None
        before = origin.commit(ours, "before a merge\n")
        origin.run("update-ref", record["journal"], origin.commit(merged, "merging\n", before))
        try:
            snapshots.write(origin, merged, edits)
            commit = _commit(origin, *plan, message) if plan and message else None
        except _CommitFailed as error:
            if edited := _edited_since(origin, merged, edits):  # as a formatter's hook does
                _move_base(origin, record, theirs, before)
                raise SageError(
                    f"the changes are merged but not committed, as a hook edited {listed(edited)} "
                    f"and failed; commit them yourself ({error})"
                ) from None
            _roll_back(origin, record)
            raise SageError(
                f"nothing was merged, as the commit failed; mend that, or drop --commit ({error})"
            ) from None
        except BaseException:
            _roll_back(origin, record)
            raise
        _move_base(origin, record, theirs, before)
    return _outcome(edits, [], skipped, commit, before)


def hand_back(record: Json) -> str:
    """Merge the other way, leaving conflict markers in the worktree for its agent to resolve.

    Return a snapshot of the worktree before that, since a binary file keeps only one side.
    """
    origin, repo = require(Path(record["source"])), worktrees.checkout(record)
    with locked(origin.common_dir):
        theirs = worktrees.work(record).tree
        before = origin.commit(theirs, "before a conflict was handed back\n")
        if not _still_marked(origin, record["base"], theirs):
            ours = snapshots.take(origin).tree
            snapshots.restore(repo, theirs, combine(origin, record["base"], ours, theirs)[0])
            _move_base(origin, record, ours, before)
    return before


def _move_base(origin: Repo, record: Json, tree: str, before: str) -> None:
    """End a merge. `before` is kept from git's garbage collection by being a parent."""
    origin.run("update-ref", "-d", record["journal"])
    base = origin.commit(tree, "merged\n", record["base"], before)
    origin.run("update-ref", record["base"], base)


def _edited_since(origin: Repo, merged: str, edits: list[Change]) -> set[str]:
    since = snapshots.changes(origin, merged, snapshots.take(origin).tree)
    return {each.path for each in since} & {each.path for each in edits}


def _roll_back(origin: Repo, record: Json) -> None:
    """Undo a merge that did not finish, but for any file that has been edited since."""
    if journal := origin.resolve(record["journal"]):
        before, now = f"{journal}^", snapshots.take(origin).tree
        planned = set(snapshots.changes(origin, before, journal))
        made = [each for each in snapshots.changes(origin, before, now) if each in planned]
        snapshots.write(origin, before, [each.reverse() for each in made])
        origin.run("update-ref", "-d", record["journal"])


def _still_marked(repo: Repo, base: str, theirs: str) -> list[str]:
    """The files where the markers of a conflict that was handed back are still there."""
    args = ("diff-tree", "-r", "-z", "--name-only", f"-G{_MARKER}", base, theirs, "--")
    return [
        path
        for path in fields(repo.run(*args))  # where they came or went
        if re.search(_MARKER, line(repo.run("show", f"{theirs}:{path}", ok=(0, 128))), re.M)
    ]


def _plan_commit(origin: Repo, base: str, theirs: str) -> tuple[str, list[Change]] | None:
    """The tree to commit, and the changes that keep whatever the user has staged on top of it."""
    unfinished = any((origin.git_dir / name).exists() for name in _UNFINISHED)
    if unfinished or origin.run("ls-files", "--unmerged"):
        raise SageError("git is in the middle of a merge or rebase; finish it, or drop --commit")
    head = origin.resolve("HEAD^{tree}") or line(origin.run("mktree"))
    staged = line(origin.run("write-tree"))
    tree, conflicts = combine(origin, base, head, theirs)
    if not conflicts:
        restaged, conflicts = combine(origin, head, staged, tree)
    if conflicts:
        raise SageError(
            f"the changes to {listed(conflicts)} build on edits that are not committed; "
            "commit those first, or drop --commit"
        )
    return None if tree == head else (tree, snapshots.changes(origin, staged, restaged))


def _commit(origin: Repo, tree: str, restaging: list[Change], message: str) -> str | None:
    """Commit as the user would, with their hooks, and their identity if they have one."""
    known = all(
        origin.run("var", name, ok=(0, 128)) for name in ("GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT")
    )
    head = origin.resolve("HEAD")
    snapshots.stage(origin, restaging)
    try:
        with snapshots.index_of(origin, tree) as index:
            args, identity = ("commit", "--quiet", "--file=-"), None if known else IDENTITY
            origin.run(*args, stdin=message.encode(), index=index, env=identity, hooks=True)
    except SageError as error:
        raise _CommitFailed(error) from None
    finally:
        if origin.resolve("HEAD") == head:  # after Ctrl-C in a slow hook, too
            snapshots.stage(origin, [each.reverse() for each in restaging])
    snapshots.stage(origin, snapshots.changes(origin, tree, "HEAD"))  # what a hook added
    return origin.resolve("HEAD")


def _outcome(
    edits: list[Change],
    conflicts: list[str],
    skipped: list[str],
    commit: str | None = None,
    before: str | None = None,
) -> Outcome:
    return {
        "status": "conflict" if conflicts else "merged" if edits or commit else "unchanged",
        "files": [wellformed(each.path) for each in edits],
        "conflicts": [wellformed(path) for path in conflicts],
        "skipped": [wellformed(path) for path in skipped],
        "commit": commit,
        "before": before,
    }
