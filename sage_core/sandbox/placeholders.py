"""Empty folders that keep a name in the workdir taken, since only what exists can be mounted."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

NAMES = (".git", ".claude", ".codex", ".gemini", ".cline", ".opencode")


@contextmanager
def held(workdir: Path) -> Iterator[None]:
    """The last sandbox to leave a workdir removes them, as that would undo the others' mounts."""
    lock = os.open(workdir, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_SH)
        for name in NAMES:
            with suppress(FileExistsError):
                (workdir / name).mkdir()
        yield
    finally:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for name in NAMES:
                with suppress(OSError):  # it is no placeholder if it holds anything
                    (workdir / name).rmdir()
        os.close(lock)
