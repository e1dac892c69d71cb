"""Answers read from git's own files, since starting git costs a hundred times as much.

A turn asks a dozen such questions, and a landing forty. Nothing here writes, and only the plain
case is known: for anything else, such as a packed object or a reftable, the caller asks git.
"""

import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHARED_REF = re.compile(r"refs/(heads|sage)(/[\w%+-]+(\.[\w%+-]+)*)+(?<!\.lock)")
_HEADER = re.compile(rb"(tree|commit) \d+\0(?:tree (\w+)\n)?")


class Unknown(Exception):
    """Only git can tell."""


def head(git_dir: Path) -> str:
    """The ref that is checked out, or the commit on a detached HEAD."""
    if not os.path.islink(f"{git_dir}/HEAD"):
        target = (_text(f"{git_dir}/HEAD") or "").removeprefix("ref: ")
        if ID.fullmatch(target) or _SHARED_REF.fullmatch(target):
            return target
    raise Unknown


def resolve(git_dir: Path, common_dir: Path, revision: str) -> str | None:
    """The id that HEAD, a branch or one of sage's refs stands for. None if there is no such ref."""
    name = head(git_dir) if revision == "HEAD" else revision
    if ID.fullmatch(name):
        return name
    if not _SHARED_REF.fullmatch(name) or os.path.exists(f"{common_dir}/reftable"):
        raise Unknown
    if (loose := _text(f"{common_dir}/{name}")) is not None:
        if ID.fullmatch(loose):
            return loose
        raise Unknown
    # Git packs a ref before it deletes its file, so in this order none is missed.
    before, found, _ = f"{_packed_refs(common_dir)}\n".partition(f" {name}\n")
    if not os.path.isdir(f"{common_dir}/refs"):  # the repository itself is gone
        raise Unknown
    return before.rpartition("\n")[2] if found else None


def tree_of(common_dir: Path, name: str) -> str:
    """The tree of a commit or tree that is given by its id, if each is in a file of its own."""
    if ID.fullmatch(name) and not _has_replacements(common_dir):
        path = f"{common_dir}/objects/{name[:2]}/{name[2:]}"
        with suppress(OSError, zlib.error), open(path, "rb") as file:
            if header := _HEADER.match(zlib.decompressobj().decompress(file.read(4096), 128)):
                kind, tree = header.groups(b"")
                return name if kind == b"tree" else tree_of(common_dir, tree.decode())
    raise Unknown


def layout(checkout: Path, git_dir: Path, common_dir: Path) -> list[object]:
    """What must stay the same for git to find these folders again, and to trust them."""
    found: list[object] = []
    for path in (checkout, checkout / ".git", git_dir, common_dir):
        stat = path.stat()
        found += (stat.st_ino, stat.st_uid, path.is_file() and path.read_bytes())
    settings = (common_dir / "config", git_dir / "config.worktree", git_dir / "commondir")
    return [*found, (git_dir / "HEAD").exists(), *(_text(str(each)) for each in settings)]


def _has_replacements(common_dir: Path) -> bool:
    """Whether `git replace` may have put one object in the place of another."""
    places = (f"{common_dir}/refs/replace", f"{common_dir}/reftable")
    return any(map(os.path.exists, places)) or " refs/replace/" in _packed_refs(common_dir)


def _packed_refs(common_dir: Path) -> str:
    return _text(f"{common_dir}/packed-refs") or ""


def _text(path: str) -> str | None:
    """None for a file that is not there. A large one is for git, which can search it."""
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > 2**20:
                raise Unknown
            return os.fsdecode(file.read()).removesuffix("\n")
    except FileNotFoundError:
        return None
    except OSError:
        raise Unknown from None
