"""Keeping objects from git's garbage collection, out of sight of `git log --all` and any push.

A pin is an entry in the reflog of a ref that itself points at the empty tree. A reflog is never
sent anywhere, which matters because a raw tree may hold what a filter encrypts.
"""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sage_core.git.repo import IDENTITY, Repo, locked, ref_safe

_NEVER_EXPIRES = {"GIT_COMMITTER_DATE": "@4102358400 +0000"}
"""Git drops the entries that are older than a month, so these are dated in 2099."""


def add(repo: Repo, name: str, *objects: str) -> None:
    """Keep these commits or trees, given by their full ids, until `name` is dropped."""
    if not objects:
        return
    empty = hashlib.new("sha1" if len(objects[0]) == 40 else "sha256", b"tree 0\0").hexdigest()
    steps = "".join(f"start\nupdate {ref(name)} {each}\ncommit\n" for each in (*objects, empty))
    with locked(repo.common_dir / "sage/pins"):
        if not (repo.common_dir / "objects" / empty[:2] / empty[2:]).exists():
            repo.run("hash-object", "-w", "-t", "tree", "--stdin")
        try:
            args = ("update-ref", "--create-reflog", "--stdin")
            repo.run(*args, stdin=steps.encode(), env=IDENTITY | _NEVER_EXPIRES)
        except BaseException:
            repo.run("update-ref", ref(name), empty, env=IDENTITY | _NEVER_EXPIRES, ok=(0, 1, 128))
            raise


def drop(repo: Repo, name: str) -> None:
    with locked(repo.common_dir / "sage/pins"):
        repo.run("update-ref", "-d", ref(name))


def adding(repo: Repo) -> AbstractContextManager[None]:
    """Hold this from making objects until they are pinned, so that nothing sweeps them up."""
    return _lock(repo, fcntl.LOCK_SH)


def sweeping(repo: Repo) -> AbstractContextManager[None]:
    return _lock(repo, fcntl.LOCK_EX)


@contextmanager
def _lock(repo: Repo, how: int) -> Iterator[None]:
    (repo.common_dir / "sage").mkdir(exist_ok=True)
    with open(repo.common_dir / "sage/objects.flock", "a+") as file:
        fcntl.flock(file, how)
        yield


def ref(name: str) -> str:
    return f"refs/sage/checkpoints/{ref_safe(name)}"  # `refs/sage/NAME` would hide the branch
