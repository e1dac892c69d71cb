"""Locks that die with their holder."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def acquire(path: Path) -> int:
    """Wait for the lock on a file. It is held until the descriptor and its copies are closed."""
    while True:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        except FileNotFoundError:
            path.parent.mkdir(exist_ok=True)
            continue
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                    return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)  # the file was replaced while we waited


@contextmanager
def locked(path: Path) -> Iterator[int]:
    """Hold the lock on a file for the length of the block. It is not re-entrant."""
    descriptor = acquire(path)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def is_held(path: Path | str) -> bool:
    """Whether a live process holds the lock. Looking delays `acquire` but never defeats it."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
