"""The files that a task has changed. Asking leaves the repository as it is."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from sage_core.base.errors import SageError
from sage_core.base.text import wellformed
from sage_core.store.task import Task

LISTED = 200
_LOOKED_AT = 20_000
_SKIPPED = {".git", ".venv", "node_modules", "__pycache__"}
_COARSE_CLOCK = 0.01


def of_task(task: Task) -> list[str]:
    """Those that its runner has noted, and while it runs those written since."""
    record = task.record()
    noted, started = record.get("changed", []), record.get("started_at")
    if not started or task.is_finished():
        return noted
    from sage_core.git import repo, snapshots

    with suppress(SageError):
        workdir = Path(task.folder.settings().workdir)
        if not record.get("checkpoint"):
            return [] if task.folder.setting("project") else by_time(task, workdir)
        found = repo.require(workdir)
        written = snapshots.written_since(found, task.folder / "run", started - _COARSE_CLOCK)
        return sorted({*noted, *from_workdir(found.root, workdir, written)})[:LISTED]
    return noted


def by_time(task: Task, workdir: Path) -> list[str]:
    """Where there are no checkpoints: the files written since it started."""
    started = (task.record().get("started_at") or 0) - _COARSE_CLOCK
    seen = islice(_files(workdir, task.folder.home.path), _LOOKED_AT)
    fresh = (path for path, time in seen if time > started)
    return sorted(wellformed(os.path.relpath(path, workdir)) for path in fresh)[:LISTED]


def from_workdir(root: Path, workdir: Path, paths: Iterable[str]) -> list[str]:
    """A repository's paths as they are from a folder in it."""
    here = workdir.resolve()
    return [wellformed(os.path.relpath(root / path, here)) for path in paths]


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
