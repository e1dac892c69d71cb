"""Deleting worktrees, and finding those that a crash left with no agent.

While a worktree is being made or deleted, a locked note beside it names its parts. A note whose
lock nobody holds is what a crash left.
"""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from sage_core.base import files, locks
from sage_core.base.errors import SageError
from sage_core.git import pins, snapshots
from sage_core.git.repo import Repo, find, line, locked, ref_safe

NOTE, _TRASH = ".pending", ".deleted"


class Parts(NamedTuple):
    path: str
    repository: str
    branch: str | None


def refs(name: str) -> tuple[str, str]:
    """The refs of the base and the journal, for the worktree that git knows by this name."""
    return f"refs/sage/bases/{ref_safe(name)}", f"refs/sage/merges/{ref_safe(name)}"


def published_ref(base: str) -> str:
    """The ref of what was last pushed for a pull request, by that of its worktree's base."""
    return base.replace("/bases/", "/published/", 1)


def pin_name(base: str) -> str:
    """What keeps the objects that a worktree's records name. No agent can have this name."""
    return f"worktrees/{base.rpartition('/')[2]}"


@contextmanager
def pending(place: Path) -> Iterator[Callable[[Parts], None]]:
    """Mark a worktree as belonging to nobody unless the block ends. It announces the parts."""
    place.parent.mkdir(parents=True, exist_ok=True)
    note = Path(f"{place}{NOTE}")
    with locks.locked(note) as descriptor:

        def announce(parts: Parts) -> None:
            os.ftruncate(descriptor, 0)
            os.pwrite(descriptor, json.dumps(parts._asdict()).encode(), 0)

        yield announce
        note.unlink()


@contextmanager
def making(place: Path) -> Iterator[Callable[[Parts], None]]:
    """Like `pending`, and if the block fails whatever it announced is deleted at once."""
    note = Path(f"{place}{NOTE}")
    with pending(place) as announce:
        try:
            yield announce
        except BaseException:
            if parts := _read(note):
                delete(parts)
            note.unlink()
            raise


def delete(parts: Parts) -> None:
    """Delete whichever of the parts exist."""
    path, shared = Path(parts.path), Path(parts.repository)
    trash = Path(f"{path}{_TRASH}")
    names = (git_dir_of(each).name for each in (path, trash) if (each / ".git").is_file())
    name = next(names, path.name)
    with suppress(FileNotFoundError):
        path.rename(trash)  # half of its files would pass for the agent's wish to delete the rest
    if shared.is_dir():
        store = Repo(shared, shared, shared)
        base, journal = refs(name)
        with locked(shared):
            store.run("worktree", "remove", "--force", "--force", "--", path, ok=(0, 128))
            doomed = (base, journal, published_ref(base), pins.ref(pin_name(base)))
            store.run(
                "update-ref", "--stdin", stdin="".join(f"delete {r}\n" for r in doomed).encode()
            )
            if parts.branch:  # git keeps one that is checked out somewhere
                store.run("branch", "-D", "--", parts.branch, ok=(0, 1))
    shutil.rmtree(trash, ignore_errors=True)


def sweep(folder: Path, in_use: Callable[[], set[Path]]) -> list[Path]:
    """Delete the worktrees in a folder that no agent has and that hold no work. Return them."""
    names = {re.sub(rf"(\{NOTE}|\{_TRASH})$", "", each) for each in files.names(folder)}
    return [folder / name for name in sorted(names) if clear(folder / name, in_use)]


def clear(place: Path, in_use: Callable[[], set[Path]]) -> bool:
    """Delete one worktree, if it is such a one."""
    note, parts = Path(f"{place}{NOTE}"), None
    if locks.is_held(note) or (not note.exists() and place in in_use()):
        return False
    with locks.locked(note), suppress(SageError):
        if place not in in_use() and (parts := _read(note) or _if_untouched(place)):
            delete(parts)
        note.unlink()
    return parts is not None


def git_dir_of(worktree: Path) -> Path:
    """Where a worktree's `.git` file says that its git folder is."""
    named = line((worktree / ".git").read_bytes()).removeprefix("gitdir: ")
    return (worktree / named).resolve()


def _read(note: Path) -> Parts | None:
    noted = files.read_cache(note)
    return Parts(**noted) if noted.keys() == set(Parts._fields) else None


def _if_untouched(place: Path) -> Parts | None:
    """The parts of a worktree that has no note, if it was never filled or never changed."""
    if not (place / ".git").is_file() or not (repo := find(place)):
        return None
    if (repo.git_dir / "sage-included").exists():  # the last thing that filling it makes
        base = repo.resolve(f"{refs(repo.git_dir.name)[0]}^{{tree}}")
        if snapshots.take(repo) != (base, []):
            return None
    branch = repo.branch() or ""
    return Parts(str(place), str(repo.common_dir), branch if re.match("sage[/-]", branch) else None)
