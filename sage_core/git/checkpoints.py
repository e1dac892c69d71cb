"""An agent's files at each turn: a chain of commits under a private ref."""

import os
import re
from pathlib import Path
from typing import Literal

from sage_core.base.text import wellformed
from sage_core.git import snapshots
from sage_core.git.repo import Repo, find, line, locked, ref_safe, require


def take(workdir: Path, ref: str, cache: Path) -> str | None:
    """Commit the present files under the private `ref`. None outside a repository."""
    if (repo := find(workdir)) is None:
        return None
    tree = snapshots.take(repo, cache).tree
    base = repo.resolve(base_ref(repo)) if repo.git_dir != repo.common_dir else None
    head = repo.resolve("HEAD")
    message = f"sage checkpoint\n\nHead: {head or ''}\nBase: {base or ''}\nOf: {base_ref(repo)}\n"
    with locked(cache):
        commit = repo.commit(tree, message, repo.resolve(_full(ref)), head, base)
        repo.run("update-ref", _full(ref), commit)
    return commit


def changed(workdir: Path, since: str, cache: Path) -> list[str]:
    """The paths, relative to `workdir`, that now differ from a checkpoint."""
    if (repo := find(workdir)) is None or not repo.resolve(f"{since}^{{tree}}"):
        return []
    found = snapshots.changes(repo, since, snapshots.take(repo, cache).tree)
    return _shown(repo, workdir, [each.path for each in found])


def restore(workdir: Path, commit: str, present: str, source: Repo | None = None) -> list[str]:
    """Bring back the files of a checkpoint, and a worktree's base with them.

    `present` is a checkpoint taken just now, and `source` the checkout that this one merges into.
    """
    repo = require(workdir)
    paths = snapshots.restore(repo, present, repo.tree_of(commit))
    workdir.mkdir(parents=True, exist_ok=True)
    if repo.resolve(base_ref(repo)):
        repo.run("update-ref", base_ref(repo), base_of(repo, commit, source) or commit)
    return _shown(repo, workdir, paths)


def last(workdir: Path, ref: str) -> str | None:
    return require(workdir).resolve(_full(ref))


def share(workdir: Path, ref: str, heir: str) -> None:
    """Keep the checkpoints of `ref` for as long as `heir` needs them too."""
    if commit := last(workdir, ref):
        require(workdir).run("update-ref", _full(heir), commit)


def forget(workdir: Path, ref: str) -> None:
    if repo := find(workdir):
        with locked(repo.common_dir):
            repo.run("update-ref", "-d", _full(ref))


def base_ref(repo: Repo) -> str:
    """Where a worktree keeps its base: the files that its unmerged work is measured from."""
    return f"refs/sage/bases/{ref_safe(repo.git_dir.name)}"


def base_of(repo: Repo, commit: str, source: Repo | None) -> str | None:
    """The base for a merge into `source`. A checkpoint taken there has no work that it lacks."""
    taken_there = source and noted(repo, commit, "Of") == base_ref(source)
    return None if taken_there else noted(repo, commit, "Base")


def noted(repo: Repo, commit: str, what: Literal["Head", "Base", "Of"]) -> str | None:
    """Where HEAD and a worktree's base were when a checkpoint was taken, and whose base it is."""
    found = re.search(rf"^{what}: (\S+)$", line(repo.run("cat-file", "commit", commit)), re.M)
    return found[1] if found else None


def _shown(repo: Repo, workdir: Path, paths: list[str]) -> list[str]:
    here = workdir.resolve()
    return [wellformed(os.path.relpath(repo.root / path, here)) for path in paths]


def _full(ref: str) -> str:
    return f"refs/sage/checkpoints/{ref_safe(ref)}"  # `refs/sage/NAME` would hide the branch
