"""A task's private temporary folders. They are named by its mark, so a crash cannot lose them."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir


def folder(mark: str) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix=_prefix(mark), ignore_cleanup_errors=True)


def sweep(mark: str) -> None:
    """Delete the folders of a task whose runner died."""
    for path in Path(gettempdir()).glob("sage-*"):
        if path.name.startswith(_prefix(mark)):
            shutil.rmtree(path, ignore_errors=True)


def _prefix(mark: str) -> str:
    return f"sage-{mark[:12]}-"  # short, since a socket's path must be
