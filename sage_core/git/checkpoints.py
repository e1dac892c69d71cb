"""An agent's files before and after each turn: commits of raw trees, pinned under its name."""

import json
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from sage_core.base.errors import SageError
from sage_core.base.files import read_text, write
from sage_core.base.text import wellformed
from sage_core.git import pins, snapshots, trees
from sage_core.git.repo import Repo, find, line, ref_safe


class Checkpoint(NamedTuple):
    commit: str
    tree: str
    is_raw: bool
    """False for one of release 0.1, whose tree is the cleaned one."""
    cleaned: str
    """The same files as git would store them. Only this tree may go on a branch."""
    left_out: list[str]
    head: str | None
    branch: str | None
    base: str | None
    """That of its worktree, if it was taken in one."""
    checkout: str | None
    """Where it was taken, as `base_ref` names that."""


def look(repo: Repo, cache: Path) -> Checkpoint:
    """The present files, with no commit and no pin."""
    head, branch = repo.resolve("HEAD"), repo.branch()
    base = repo.resolve(base_ref(repo)) if repo.git_dir != repo.common_dir else None
    (cleaned, left_out), tree = snapshots.take_raw(repo, cache)
    return Checkpoint(
        commit="",
        tree=tree,
        is_raw=True,
        cleaned=cleaned,
        left_out=left_out,
        head=head,
        branch=branch and wellformed(branch),
        base=base,
        checkout=base_ref(repo),
    )


def keep(repo: Repo, name: str, files: Checkpoint) -> Checkpoint:
    """Give what `look` found a commit, which lasts as long as the agent of this name."""
    notes = {
        "Head": files.head,
        "Branch": files.branch,
        "Base": files.base,
        "Of": files.checkout,
        "Cleaned": files.cleaned,
        "Left-out": json.dumps(files.left_out),
    }
    message = "sage checkpoint\n\n" + "".join(f"{k}: {v or ''}\n" for k, v in notes.items())
    kept = files._replace(commit=repo.commit(files.tree, message, files.head))
    pins.add(repo, name, *held_by(kept))
    return kept


def save(repo: Repo, name: str, cache: Path) -> Checkpoint:
    """Checkpoint the present files. If nothing has changed, that is the last checkpoint again."""
    memo = cache / "checkpoint/last"
    with pins.adding(repo):
        present = look(repo, cache)
        facts = ascii((name, present))
        commit, _, last = read_text(memo).partition(" ")
        if last == facts and commit in pins.held(repo, name):
            return present._replace(commit=commit)
        kept = keep(repo, name, present)
        write(memo, f"{kept.commit} {facts}")
    return kept


def load(repo: Repo, commit: str) -> Checkpoint:
    if found := load_all(repo, [commit]):
        return found[commit]
    raise SageError(
        f"{repo.root} no longer has the checkpoint {commit[:12]}",
        code="not_found",
        hint="use a later one",
    )


def load_all(repo: Repo, commits: list[str]) -> dict[str, Checkpoint]:
    """Those of these checkpoints that the repository still has."""
    whole = _resolved(repo, *(f"{commit}^{{commit}}^{{tree}}" for commit in commits))
    found = {commit: tree for commit, tree in zip(commits, whole, strict=True) if tree}
    texts = zip(found.items(), trees.blobs(repo, list(found)), strict=True)
    return {commit: _parsed(commit, tree, line(text)) for (commit, tree), text in texts}


def held_by(checkpoint: Checkpoint) -> list[str]:
    """What to pin so that a checkpoint stays whole."""
    cleaned = checkpoint.cleaned if checkpoint.cleaned != checkpoint.tree else None
    return list(filter(None, (checkpoint.commit, cleaned, checkpoint.base)))


def latest_time(repo: Repo, commits: Collection[str]) -> float:
    """When the last of these was made."""
    asked = "".join(f"{each}\n" for each in commits).encode()
    args = ("rev-list", "--no-walk", "--ignore-missing", "--timestamp", "--stdin")
    return max(map(int, line(repo.run(*args, stdin=asked)).split()[::2]), default=0)


def forget(workdir: Path, name: str) -> None:
    if repo := find(workdir):
        pins.drop(repo, name)


def base_ref(repo: Repo) -> str:
    """Where a worktree keeps its base: the files that its unmerged work is measured from."""
    return f"refs/sage/bases/{ref_safe(repo.git_dir.name)}"


def _parsed(commit: str, tree: str, message: str) -> Checkpoint:
    notes = dict(re.findall(r"^([A-Z][\w-]*): (.+)$", message, re.M))
    return Checkpoint(
        commit=commit,
        tree=tree,
        is_raw="Cleaned" in notes,
        cleaned=notes.get("Cleaned", tree),
        left_out=json.loads(notes.get("Left-out", "[]")),
        head=notes.get("Head"),
        branch=notes.get("Branch"),
        base=notes.get("Base"),
        checkout=notes.get("Of"),
    )


def _resolved(repo: Repo, *names: str) -> list[str | None]:
    if not names:
        return []
    asked = os.fsencode("".join(f"{name}\n" for name in names))
    answers = line(repo.run("cat-file", "--batch-check=%(objectname)", stdin=asked)).split("\n")
    return [None if " " in answer else answer for answer in answers]
