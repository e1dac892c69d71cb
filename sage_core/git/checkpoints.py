"""An agent's files before and after each turn: commits of raw trees, pinned under its name."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from sage_core.base import files
from sage_core.base.errors import SageError
from sage_core.base.text import wellformed
from sage_core.git import disk, pins, snapshots, trees
from sage_core.git.repo import Repo, find, line, ref_safe, require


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


def save(repo: Repo, name: str, cache: Path) -> Checkpoint:
    """Checkpoint the present files. If nothing has changed, that is the last checkpoint again."""
    last = files.read_cache(cache / "checkpoint/last.json")
    with pins.adding(repo), ThreadPoolExecutor() as pool:
        branch = pool.submit(repo.run, "symbolic-ref", "--quiet", "--short", "HEAD", ok=(0, 1))
        known = pool.submit(_resolved, repo, "HEAD", base_ref(repo), last.get("commit", ""))
        (cleaned, left_out), tree = snapshots.take_raw(repo, cache)
        head, base, commit = known.result()
        notes = {
            "Head": head,
            "Branch": line(branch.result()),
            "Base": base if repo.git_dir != repo.common_dir else None,
            "Of": base_ref(repo),
            "Cleaned": cleaned,
            "Left-out": json.dumps(left_out),
        }
        message = "sage checkpoint\n\n" + "".join(f"{k}: {v or ''}\n" for k, v in notes.items())
        facts = {"name": name, "tree": tree, "message": wellformed(message)}
        if not commit or last != facts | {"commit": commit}:
            commit = repo.commit(tree, wellformed(message), head)
            pins.add(repo, name, *held_by(_parsed(commit, tree, message)))
            files.write_json(cache / "checkpoint/last.json", facts | {"commit": commit})
    return _parsed(commit, tree, wellformed(message))


def load(repo: Repo, commit: str) -> Checkpoint:
    text = line(repo.run("cat-file", "commit", "--end-of-options", commit, ok=(0, 128)))
    if not text:
        raise SageError(
            f"{repo.root} no longer has the checkpoint {commit[:12]}",
            code="not_found",
            hint="use a later one",
        )
    return _parsed(commit, text.split()[1], text)


def held_by(checkpoint: Checkpoint) -> list[str]:
    """What to pin so that a checkpoint stays whole."""
    cleaned = checkpoint.cleaned if checkpoint.cleaned != checkpoint.tree else None
    return list(filter(None, (checkpoint.commit, cleaned, checkpoint.base)))


def forget(workdir: Path, name: str) -> None:
    if repo := find(workdir):
        pins.drop(repo, name)


def base_ref(repo: Repo) -> str:
    """Where a worktree keeps its base: the files that its unmerged work is measured from."""
    return f"refs/sage/bases/{ref_safe(repo.git_dir.name)}"


def base_of(repo: Repo, commit: str, source: Repo | None) -> str | None:
    """The base for a merge into `source`. A checkpoint taken there has no work that it lacks."""
    checkpoint = load(repo, commit)
    return None if source and checkpoint.checkout == base_ref(source) else checkpoint.base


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
    asked = os.fsencode("".join(f"{name}\n" for name in names))
    answers = line(repo.run("cat-file", "--batch-check=%(objectname)", stdin=asked)).split("\n")
    return [None if " " in answer else answer for answer in answers]


# TEMPORARY, until the callers have moved on


def take(workdir: Path, ref: str, cache: Path) -> str | None:
    repo = find(workdir)
    return save(repo, ref, cache).commit if repo else None


def changed(workdir: Path, since: str, cache: Path) -> list[str]:
    if (repo := find(workdir)) is None or not repo.resolve(f"{since}^{{tree}}"):
        return []
    found = trees.changes(repo, since, snapshots.take_raw(repo, cache)[1])
    return _shown(repo, workdir, [each.path for each in found])


def restore(workdir: Path, commit: str, present: str, source: Repo | None = None) -> list[str]:
    repo = require(workdir)
    paths = disk.restore(repo, load(repo, present).cleaned, load(repo, commit).cleaned)
    workdir.mkdir(parents=True, exist_ok=True)
    if repo.resolve(base_ref(repo)):
        repo.run("update-ref", base_ref(repo), base_of(repo, commit, source) or commit)
    return _shown(repo, workdir, paths)


def noted(repo: Repo, commit: str, what: str) -> str | None:
    return load(repo, commit).head


def _shown(repo: Repo, workdir: Path, paths: list[str]) -> list[str]:
    here = workdir.resolve()
    return [wellformed(os.path.relpath(repo.root / path, here)) for path in paths]
