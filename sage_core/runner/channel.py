"""The engine's end of a turn's channel: events, approvals, calls and steers."""

from collections import deque
from pathlib import Path
from typing import cast

import anyio

from sage_core.api.caller import Caller
from sage_core.base.json import Json
from sage_core.protocol.events import Event, event
from sage_core.protocol.tasks import (
    TaskRecord,
    Usage,
)
from sage_core.runner.recorder import Recorder
from sage_core.runner.requests import Requests
from sage_core.runtime import Answer, Request
from sage_core.store import spend
from sage_core.store.settings import Settings
from sage_core.store.task import Task
from sage_core.store.transaction import transaction


class EngineChannel:
    def __init__(self, task: Task, settings: Settings, recorder: Recorder, patience: float) -> None:
        self.unread: deque[str] = deque()
        """Steers that the model has not had."""
        self._task = task
        self._folder = task.folder
        self._recorder = recorder
        self._requests = Requests(task, settings, self.emit, patience)
        self._steers_seen = 0
        self._steered = anyio.Event()
        self._caller = Caller(
            task.folder.home, Path(settings.workdir), agent=task.folder.name, door="agent"
        )

    def emit(self, event: Event) -> None:
        self._recorder.add(event)
        if event["type"] == "usage":
            self.charge(cast(Usage, event["payload"]))
            spend.enforce(self._folder)

    def charge(self, usage: Usage) -> None:
        with transaction(self._folder) as tx:
            spend.charge(tx, self._task, usage)

    async def ask(self, request: Request) -> bool:
        return (await self._settle(request, carries_refusal=False)).allowed

    async def request(self, request: Request) -> Answer:
        return await self._settle(request, carries_refusal=True)

    async def _settle(self, request: Request, *, carries_refusal: bool) -> Answer:
        answer = await self._requests.settle(request, carries_refusal=carries_refusal)
        if answer.reason:  # as a steer, it should be heard with the answer
            self.hear(self._task.record())
            await anyio.lowlevel.checkpoint()
        return answer

    async def call(self, verb: str, arguments: Json) -> Json:
        from sage_core.api import dispatch

        return await dispatch.call_async(self._caller, verb, arguments)

    async def next_steer(self) -> str:
        while not self.unread:
            await self._steered.wait()
            self._steered = anyio.Event()
        await anyio.lowlevel.checkpoint_if_cancelled()  # a steer taken now would never be sent
        text = self.unread.popleft()
        self.emit(event("steer", "user", text=text))
        return text

    def hear(self, record: TaskRecord) -> None:
        """Take up the steers that have been added to the task's record."""
        steers = record.get("steers", [])
        self.unread.extend(each["text"] for each in steers[self._steers_seen :])
        self._steers_seen = len(steers)
        self._steered.set()
