"""An agent's files at each turn: a chain of commits under a private ref."""

import os
from pathlib import Path

from sage_core.git import snapshots
from sage_core.git.repo import Repo, find, line, locked, ref_safe, require
from sage_core.text import wellformed


def take(workdir: Path, ref: str, cache: Path) -> str | None:
    """Commit the present files under the private `ref`. None outside a repository."""
    if (repo := find(workdir)) is None:
        return None
    tree = snapshots.take(repo, cache).tree
    base = repo.resolve(base_ref(repo)) if repo.git_dir != repo.common_dir else None
    message = "sage checkpoint\n" + (f"\nBase: {base}\n" if base else "")
    with locked(cache):
        commit = repo.commit(tree, message, repo.resolve(_full(ref)), base)
        repo.run("update-ref", _full(ref), commit)
    return commit


def changed(workdir: Path, since: str, cache: Path) -> list[str]:
    """The paths, relative to `workdir`, that now differ from a checkpoint."""
    if (repo := find(workdir)) is None or not repo.resolve(f"{since}^{{tree}}"):
        return []
    found = snapshots.changes(repo, since, snapshots.take(repo, cache).tree)
    here = workdir.resolve()
    return [wellformed(os.path.relpath(repo.root / each.path, here)) for each in found]


def restore(workdir: Path, commit: str, present: str) -> list[str]:
    """Bring back the files of a checkpoint. `present` is one that was taken just now."""
    repo = require(workdir)
    paths = snapshots.restore(repo, present, repo.tree_of(commit))
    if repo.resolve(base_ref(repo)):
        repo.run("update-ref", base_ref(repo), base_of(repo, commit))
    return paths


def share(workdir: Path, ref: str, heir: str) -> None:
    """Keep the checkpoints of `ref` for as long as `heir` needs them too."""
    if (repo := find(workdir)) and (last := repo.resolve(_full(ref))):
        repo.run("update-ref", _full(heir), last)


def forget(workdir: Path, ref: str) -> None:
    if repo := find(workdir):
        with locked(repo.common_dir):
            repo.run("update-ref", "-d", _full(ref))


def base_ref(repo: Repo) -> str:
    """Where a worktree keeps its base: the files that its unmerged work is measured from."""
    return f"refs/sage/bases/{ref_safe(repo.git_dir.name)}"


def base_of(repo: Repo, commit: str) -> str:
    """The base when a checkpoint was taken. Outside a worktree, that is the checkpoint itself."""
    _, marked, base = line(repo.run("cat-file", "commit", commit)).partition("\nBase: ")
    return base if marked else commit


def _full(ref: str) -> str:
    return f"refs/sage/checkpoints/{ref_safe(ref)}"  # `refs/sage/NAME` would hide the branch
