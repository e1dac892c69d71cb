"""A task's checkpoints, and the files that they show it to have changed.

The one before a turn is finished before the turn begins. A vendor edits without asking, so one
taken while the model thinks could hold the agent's first edit as if it were the user's.
"""

from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from sage_core.api.review import changes
from sage_core.base import files
from sage_core.base.errors import SageError, explain
from sage_core.protocol import events
from sage_core.runner.recorder import Recorder
from sage_core.store.settings import Settings
from sage_core.store.task import Task
from sage_core.store.transaction import transaction

if TYPE_CHECKING:  # git is imported only for an agent that works in a repository
    from sage_core.git.checkpoints import Checkpoint
    from sage_core.git.repo import Repo
    from sage_core.git.trees import Change


class Checkpoints:
    def __init__(self, task: Task, settings: Settings, recorder: Recorder) -> None:
        self._task = task
        self._cache = task.folder / "run"
        self._workdir = Path(settings.workdir)
        self._in_project = bool(settings.project)
        self._recorder = recorder
        self._repo: Repo | None = None
        self._latest: Checkpoint | None = None
        self._changes: dict[str, Change] = {}
        self._earlier = task.record().get("changed", [])
        """What its attempts before this one changed."""

    async def begin(self) -> str | None:
        """Checkpoint the files that a turn starts from."""
        self._latest = None
        if not self._in_project:
            return None
        try:
            self._latest = await anyio.to_thread.run_sync(self._save)
        except (SageError, OSError) as error:
            self._recorder.add(events.error(f"this turn has no checkpoint: {explain(error)}"))
        if not self._latest:
            return None
        if not self._task.record().get("checkpoint"):
            with transaction(self._task.folder) as tx:
                tx.update(self._task, checkpoint=self._latest.commit)
        return self._latest.commit

    async def end(self) -> None:
        """Checkpoint what a turn has left, however it ended, and again after its `verify`."""
        if not self._task.exists():  # the agent's folder was deleted, and must not come back
            return
        try:
            if self._repo and self._latest:
                with anyio.CancelScope(shield=True):
                    changed = await anyio.to_thread.run_sync(self._since, self._repo, self._latest)
            else:  # a bounded walk, which is not worth a thread's memory in every runner
                changed = changes.by_time(self._task, self._workdir)
            if self._latest:
                self._recorder.add(events.event("checkpoint", commit=self._latest.commit))
                self._name_left_out(self._latest.left_out)
            if changed != self._task.record().get("changed", []):
                with transaction(self._task.folder) as tx:
                    tx.update(self._task, changed=changed)
        except (SageError, OSError) as error:
            self._recorder.add(events.error(f"this turn's end has no checkpoint: {explain(error)}"))

    def _save(self) -> "Checkpoint | None":
        from sage_core.git import checkpoints, repo

        self._repo = self._repo or repo.find(self._workdir)
        return self._repo and checkpoints.save(self._repo, self._task.folder.name, self._cache)

    def _since(self, repo: "Repo", before: "Checkpoint") -> list[str]:
        from sage_core.git import spans

        self._latest = self._save() or before
        for change in spans.Span(before, self._latest).changes(repo):
            first = self._changes.get(change.path, change)
            self._changes[change.path] = change._replace(old=first.old)
        paths = [path for path, old, new in self._changes.values() if old != new]
        found = changes.from_workdir(repo.root, self._workdir, paths)
        return sorted({*self._earlier, *found})[: changes.LISTED]

    def _name_left_out(self, paths: list[str]) -> None:
        """Say what checkpoints leave out, whenever there is something new to say."""
        from sage_core.git.repo import listed

        named = self._cache / "checkpoint/named"
        if paths and (names := listed(paths)) != files.read_text(named):
            why = "as too large or as another repository, so a rewind cannot bring them back"
            self._recorder.add(events.notice(f"Left out of checkpoints {why}: {names}"))
            files.write(named, names)
