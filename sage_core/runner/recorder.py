"""A task's writer of the history, which knows whether the vendor's conversation still matches.

`run/conversation` holds the vendor's id and the cursor at which the last task closed. If the
history ends anywhere else, or moves under the writer, someone has edited it, and the next turn
starts a new conversation from what the history says now.
"""

import anyio

from sage_core.base import files
from sage_core.history import log
from sage_core.history.output import Output
from sage_core.protocol.events import Event
from sage_core.store import wakeups
from sage_core.store.task import Task

_BATCH = 2000


class Recorder:
    def __init__(self, task: Task, runtime: str) -> None:
        self.answer = Output()
        self._task = task
        self._folder = task.folder
        self._runtime = runtime
        self._batch: list[Event] = []
        self._due = anyio.Event()
        self._cursor = log.end(self._folder.history)
        kept = files.read_cache(self._folder / "run/conversation")
        matches = (kept.get("runtime"), kept.get("cursor")) == (runtime, self._cursor)
        self._conversation: str | None = kept.get("id") if matches else None
        self._edited = False

    def begin_turn(self, runtime: str, *, afresh: bool) -> str | None:
        """The conversation that the coming turn can go on with."""
        self.flush()
        edited = self._edited or log.end(self._folder.history) != self._cursor
        if afresh or edited or runtime != self._runtime:
            self._conversation = None
        self._runtime, self._edited = runtime, False
        self._cursor = log.end(self._folder.history)
        return self._conversation

    def add(self, event: Event) -> None:
        self.answer.feed(event)
        if event["type"] == "resume":
            self._conversation = event["payload"]["id"]
        self._batch.append(event)
        if len(self._batch) >= _BATCH:
            self.flush()
        self._due.set()

    async def keep_flushing(self) -> None:
        """Write whatever has gathered each time that the runtime pauses."""
        while True:
            await self._due.wait()
            self._due = anyio.Event()
            self.flush()

    def flush(self) -> None:
        if batch := self._batch:
            self._batch = []
            before, after = log.append(self._folder.history, batch, self._task.id)
            self._edited |= before != self._cursor
            self._cursor = after
            wakeups.notify(self._folder, "events")

    def close(self) -> None:
        self.flush()
        if self._conversation and not self._edited:
            kept = {"runtime": self._runtime, "id": self._conversation, "cursor": self._cursor}
            files.write_json(self._folder / "run/conversation", kept)
