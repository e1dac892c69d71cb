"""Replacing files only if each is still what was read, while other programs may be writing."""

import fcntl
import hashlib
import os
import signal
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Disturbed(Exception):
    """Another program has changed this file, or has it open to change it."""

    def __init__(self, path: Path) -> None:
        self.path = path


class Swap(NamedTuple):
    target: Path
    expected: str | None
    """Its fingerprint, or None if there should be no file."""
    draft: Path | None
    """What takes its place, if anything."""
    aside: Path
    """A free name for the old file, on the same file system."""


def fingerprint(path: Path) -> str | None:
    """What is in a file or a link. None if there is neither."""
    with suppress(FileNotFoundError, NotADirectoryError):
        mode = path.lstat().st_mode
        if stat.S_ISLNK(mode):
            return f"link {os.readlink(path)}"
        if stat.S_ISREG(mode):
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def make(swaps: list[Swap]) -> None:
    """Make all of them, or put back the very files that were there."""
    for swap in swaps:
        if swap.expected:
            _check(swap, swap.target)
    begun = []
    try:
        for swap in swaps:
            begun.append((swap, fingerprint(swap.draft) if swap.draft else None))
            _make(swap)
    except BaseException:
        for swap, written in reversed(begun):
            _put_back(swap, written)
        raise


def _make(swap: Swap) -> None:
    target, expected, draft, aside = swap
    if not expected:
        assert draft
        target.parent.mkdir(parents=True, exist_ok=True)
        _remove_empty_folders(target)
        if os.path.lexists(target):
            raise Disturbed(target)
        draft.rename(target)
        return
    try:
        if not (draft and _linked(target, aside)):
            target.rename(aside)
    except FileNotFoundError:
        raise Disturbed(target) from None
    if draft:
        if os.path.lexists(target) and not os.path.samestat(target.lstat(), aside.lstat()):
            aside.unlink()
            raise Disturbed(target)
        draft.replace(target)
    _check(swap, aside)  # nobody can open it any more, so this check is the one that counts


def _put_back(swap: Swap, written: str | None) -> None:
    """Undo a swap, however far it got. What has been written to the new file is kept beside it."""
    target, _, draft, aside = swap
    placed = draft is not None and not os.path.lexists(draft)
    untouched = placed and fingerprint(target) == written
    if not os.path.lexists(aside):
        if untouched:
            target.unlink()
        return
    _remove_empty_folders(target)
    if not untouched and fingerprint(target) not in (None, fingerprint(aside)):
        spare = target.with_name(f"{target.name}.sage-{os.urandom(3).hex()}")
        if not _linked(target, spare):
            target.rename(spare)
    aside.replace(target)


def _check(swap: Swap, old: Path) -> None:
    # Where even the folder's own new file seems open, as on NFS, the answer means nothing.
    busy = _is_open_for_writing(old) and _can_tell(swap.aside.with_name("probe"))
    if busy or fingerprint(old) != swap.expected:
        raise Disturbed(swap.target)


def _can_tell(probe: Path) -> bool:
    probe.touch()
    return not _is_open_for_writing(probe)


def _is_open_for_writing(path: Path) -> bool:
    """Linux grants a lease only on a file that no process has open for writing."""
    if sys.platform == "linux":
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            try:
                fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # SIGIO would be fatal
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except BlockingIOError:
                return True
            finally:
                os.close(descriptor)
    return False


def _linked(source: Path, name: Path) -> bool:
    """Give a file a second name, where the file system allows that."""
    try:
        os.link(source, name, follow_symlinks=False)
    except OSError:
        return False
    return True


def _remove_empty_folders(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        for folder, _, _ in os.walk(path, topdown=False):
            with suppress(OSError):
                os.rmdir(folder)
