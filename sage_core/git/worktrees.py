"""A worktree and a branch for one agent.

Its record holds the `path` of its root, the `workdir` in it, the `source` checkout that it merges
into, their `repository`, its `branch`, the commit at its `start`, the ref of its `base`, and
the ref of the `journal` that exists only while a merge writes files.
"""

import re
import shutil
from itertools import count
from pathlib import Path
from tempfile import NamedTemporaryFile

from sage_core.base.errors import Option, SageError
from sage_core.base.json import Json
from sage_core.base.text import decode
from sage_core.git import checkpoints, snapshots
from sage_core.git.repo import Repo, fields, find, joined, line, listed, locked, ref_safe, require
from sage_core.git.snapshots import Snapshot


def add(source: Path, target: Path, name: str, *, checkpoint: str | None = None) -> Json:
    """Make a worktree at `target` from the present files around `source`, or a checkpoint's.

    Uncommitted edits become the branch's first commit, so that an agent's `git stash` or
    `git reset --hard` cannot pass for a wish to undo them.
    """
    origin, target = require(source), target.resolve()
    if target.exists() and any(target.iterdir()):
        raise SageError(f"{target} is in the way of the worktree; move it, or use another name")
    if checkpoint:
        tree = checkpoints.load(origin, checkpoint).cleaned
        start = checkpoints.load(origin, checkpoint).head
        base = checkpoints.base_of(origin, checkpoint, origin)
    else:
        tree, start, base = snapshots.take(origin).tree, origin.resolve("HEAD"), None
    if start is None or origin.tree_of(start) != tree:
        start = origin.commit(tree, f"Uncommitted changes that {name} started from\n", start)
    with locked(origin.common_dir):
        branch = _free_branch(origin, name)
        flags = ("--quiet", "--force", "--no-checkout", "--no-track")
        origin.run("worktree", "add", *flags, "-b", branch, "--", target, start)
    repo = require(target)
    record = {
        "path": str(target),
        "workdir": str(target / source.resolve().relative_to(origin.root)),
        "source": str(origin.root),
        "repository": str(origin.common_dir),
        "branch": branch,
        "start": start,
        "base": checkpoints.base_ref(repo),
        "journal": f"refs/sage/merges/{ref_safe(repo.git_dir.name)}",
    }
    try:
        repo.run("update-ref", record["base"], base or start)
        repo.run("read-tree", "--reset", "-u", "--no-recurse-submodules", start)
        _include(origin, repo)
        Path(record["workdir"]).mkdir(parents=True, exist_ok=True)
    except BaseException:
        drop(record, force=True)
        raise
    return record


def drop(record: Json, *, force: bool) -> None:
    """Delete a worktree with its branch. Without `force`, refuse to lose any work."""
    path, branch, shared = Path(record["path"]), record["branch"], Path(record["repository"])
    if not force:
        refuse_unmerged(record)
    if not shared.is_dir():
        shutil.rmtree(path, ignore_errors=True)
        return
    store = Repo(shared, shared, shared)
    repo = find(path) if (path / ".git").exists() else None
    seen = [record["start"], *filter(None, [repo and repo.resolve("HEAD")])]
    with locked(shared):
        shutil.rmtree(path, ignore_errors=True)
        store.run("worktree", "remove", "--force", "--force", "--", path, ok=(0, 128))
        for ref in (record["base"], record["journal"]):
            store.run("update-ref", "-d", ref)
        tip = store.resolve(f"refs/heads/{branch}")
        if tip and (force or not store.run("rev-list", "-1", tip, "--not", *seen)):
            store.run("branch", "-D", "--", branch, ok=(0, 1))  # 1: the user has it checked out


def refuse_unmerged(record: Json) -> None:
    if not Path(record["path"]).exists():
        return
    try:
        paths = _unmerged(record)
    except SageError as error:
        raise SageError(
            f"{record['path']} may hold unmerged work; use --force to drop it anyway ({error})"
        ) from None
    if paths:
        raise SageError(
            f"{record['branch']} has unmerged work in {listed(paths)}",
            code="conflict",
            hint=["merge it, or use ", Option("force"), " to drop it"],
        )


def checkout(record: Json) -> Repo:
    path = Path(record["path"])
    if not (path / ".git").exists():
        raise SageError(
            f"the worktree {path} was deleted; its commits are on the branch {record['branch']}, "
            "and `sage fork` makes a new one from its last checkpoint"
        )
    return require(path)


def work(record: Json) -> Snapshot:
    """What a merge can carry of the worktree's files, and the changed paths that it cannot."""
    repo = checkout(record)
    tree, left_out = snapshots.take(repo)
    edits = snapshots.changes(repo, record["base"], tree)
    gone = (each.path for each in edits if each.new.mode == snapshots.ABSENT)
    only_untracked = (path for path in gone if (repo.root / path).is_file())
    private = {*only_untracked, *fields(included(repo).read_bytes())}
    held = [each for each in edits if each.is_submodule or each.path in private]
    left_out += [each.path for each in held if each.is_submodule]
    if (repo.root / ".gitmodules").exists():
        status = ("status", "--porcelain=v2", "-z", "--no-renames", "--ignore-submodules=none")
        for entry in fields(repo.run(*status, env={"GIT_OPTIONAL_LOCKS": "0"})):
            if entry[0] == "1" and entry[5] == "S" and entry[7:9] != "..":
                left_out.append(entry.split(" ", 8)[8])
    tree = snapshots.edited(repo, tree, [each.reverse() for each in held])
    return Snapshot(tree, sorted(set(left_out)))


def combine(repo: Repo, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The three-way merge of trees, made in memory, and the paths where it has conflicts."""
    root = repo.commit(repo.tree_of(base), "base\n")
    # Git labels conflict markers with these spellings of the two commits.
    trees = {"others": ours, "agent": theirs}
    sides = [f"{repo.commit(tree, side, root)}^{{/{side}}}" for side, tree in trees.items()]
    args = ("merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", *sides)
    output = fields(repo.run(*args, ok=(0, 1, 128, 129)))
    if not output:
        version = line(repo.run("version"))
        raise SageError(f"`git merge-tree` failed; it needs git 2.38 or later, and has {version}")
    return output[0], output[1:]


def _include(origin: Repo, repo: Repo) -> None:
    """Copy the ignored files that `.worktreeinclude` names, and note that they are private."""
    paths: set[str] = set()
    if (rules := origin.root / ".worktreeinclude").is_file():
        with NamedTemporaryFile("w", encoding="utf-8") as clean:
            print(decode(rules.read_bytes()), file=clean, flush=True)
            args = ("ls-files", "-z", "--others", "--ignored", f"--exclude-from={clean.name}")
            named = fields(origin.run(*args))
        # A copied virtualenv would import the source's code: `venvs` makes one that does not.
        paths = origin.ignored(path for path in named if not re.search(r"/$|(^|/)\.venv/", path))
    included(repo).write_bytes(joined(paths))
    for path in paths:
        (repo.root / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(origin.root / path, repo.root / path, follow_symlinks=False)


def included(repo: Repo) -> Path:
    return repo.git_dir / "sage-included"


def _unmerged(record: Json) -> list[str]:
    """The paths with work that the source lacks, however the rest of it got there."""
    repo, (theirs, left_out) = checkout(record), work(record)
    edits = snapshots.changes(repo, record["base"], theirs)
    if edits and (origin := find(Path(record["source"]))):
        ours = snapshots.take(origin).tree
        merged, conflicts = combine(repo, record["base"], ours, theirs)
        edits, left_out = snapshots.changes(repo, ours, merged), left_out + conflicts
    return list({*left_out, *(each.path for each in edits)})


def _free_branch(repo: Repo, name: str) -> str:
    taken = line(repo.run("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")).split()
    stem = ("sage-" if "sage" in taken else "sage/") + ref_safe(name)
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(new for new in names if not any(f"{old}/".startswith(f"{new}/") for old in taken))
