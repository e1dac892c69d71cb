"""The files that a task has changed: by its checkpoint in a repository, else by their times."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sage_core.base.errors import SageError
from sage_core.git import checkpoints
from sage_core.store.task import Task

_LOOKED_AT = 20_000
_LISTED = 200
_SKIPPED = {".git", ".venv", "node_modules", "__pycache__"}
_COARSE_CLOCK = 0.01


def of_task(task: Task) -> list[str]:
    record = task.record()
    with suppress(SageError):
        workdir = Path(task.folder.settings().workdir)
        if checkpoint := record.get("checkpoint"):
            return checkpoints.changed(workdir, checkpoint, task.folder / "run")[:_LISTED]
        if started := record.get("started_at"):
            seen = islice(_files(workdir, task.folder.home.path), _LOOKED_AT)
            fresh = (path for path, time in seen if time > started - _COARSE_CLOCK)
            return sorted(os.path.relpath(path, workdir) for path in fresh)[:_LISTED]
    return []


def _files(root: Path, store: Path) -> Iterator[tuple[str, float]]:
    """Each file and when it was written, the nearest first."""
    folders = [str(root)]
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield entry.path, entry.stat(follow_symlinks=False).st_mtime
                elif entry.name not in _SKIPPED and entry.path != str(store):
                    folders.append(entry.path)
