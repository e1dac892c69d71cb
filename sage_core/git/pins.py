"""Keeping objects from git's garbage collection, out of sight of `git log --all` and any push.

A pin is an entry in the reflog of a ref that itself points at the empty tree. A reflog is never
sent anywhere, which matters because a raw tree may hold what a filter encrypts.
"""

import fcntl
import hashlib
import re
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from sage_core.base.files import read_text
from sage_core.git.repo import IDENTITY, Repo, line, locked, ref_safe

_REFS = "refs/sage/checkpoints"  # `refs/sage/NAME` would hide the branch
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


def names(repo: Repo) -> list[str]:
    """Those of the agents that have pins here, as `ref_safe` spells them."""
    return line(repo.run("for-each-ref", "--format=%(refname:lstrip=3)", f"{_REFS}/*")).split()


def held(repo: Repo, name: str) -> set[str]:
    """What a name keeps. Release 0.1 kept its checkpoints as the ancestors of the ref."""
    log = read_text(repo.common_dir / "logs" / ref(name))
    logged = {each for entry in log.splitlines() for each in entry.split()[:2] if each.strip("0")}
    return logged | set(filter(None, [repo.resolve(ref(name))]))


def replace(repo: Repo, name: str, objects: Collection[str]) -> None:
    """Keep only these under a name. They are never without a pin."""
    add(repo, f"next/{name}", *objects)
    drop(repo, name)
    add(repo, name, *objects)
    drop(repo, f"next/{name}")


def sweep(repo: Repo, released: Collection[str]) -> int:
    """Delete the loose objects that only these, no longer pinned, needed. Returns their bytes.

    `git prune` would also take what the user may want back, such as a dropped stash.
    """
    if not released:
        return 0
    with _lock(repo, fcntl.LOCK_EX):
        listing = line(repo.run("prune", "--dry-run", "--expire=now")).splitlines()
        unreachable = {row.split()[0] for row in listing if re.fullmatch(r"[0-9a-f]+ \w+", row)}
        ours = _reached(repo, released) & unreachable
        freed = 0
        for each in ours - _reached(repo, unreachable - ours):
            with suppress(FileNotFoundError):
                path = repo.common_dir / "objects" / each[:2] / each[2:]
                freed += path.stat().st_size
                path.unlink()
    return freed


def adding(repo: Repo) -> AbstractContextManager[None]:
    """Hold this from making objects until they are pinned, so that nothing sweeps them up."""
    return _lock(repo, fcntl.LOCK_SH)


def _reached(repo: Repo, objects: Collection[str]) -> set[str]:
    """All that these objects need, but for the history that branches and tags have."""
    form = ("--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", "--stdin")
    asked = "".join(f"{each}\n" for each in objects).encode()
    found = repo.run("rev-list", *form, "--not", "--branches", "--tags", stdin=asked)
    return set(line(found).split())


@contextmanager
def _lock(repo: Repo, how: int) -> Iterator[None]:
    (repo.common_dir / "sage").mkdir(exist_ok=True)
    with open(repo.common_dir / "sage/objects.flock", "a+") as file:
        fcntl.flock(file, how)
        yield


def ref(name: str) -> str:
    return f"{_REFS}/{ref_safe(name)}"
