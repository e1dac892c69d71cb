"""One turn of a task: gather what it needs, record that it began, and have it performed."""

from pathlib import Path

import anyio

from sage_core.base import files
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.execution import local
from sage_core.execution.registry import Runtime
from sage_core.process import reaper
from sage_core.protocol import events
from sage_core.protocol.tasks import (
    Message,
)
from sage_core.runner import prompts
from sage_core.runner.channel import EngineChannel
from sage_core.runner.recorder import Recorder
from sage_core.runtime import shell
from sage_core.store import spend, steering
from sage_core.store.config import Config
from sage_core.store.settings import Settings
from sage_core.store.task import Task
from sage_core.store.transaction import transaction


class Turns:
    def __init__(
        self,
        task: Task,
        message: Message,
        config: Config,
        settings: Settings,
        mark: str,
        keeper: int,
    ) -> None:
        folder = task.folder
        self.recorder = Recorder(task, settings.runtime)
        self.channel = EngineChannel(task, settings, self.recorder, config.limits.approval_seconds)
        self.site = local.Site(folder.home, config, Path(settings.workdir), folder / "state", mark)
        self.resumed = False
        self._task = task
        self._folder = folder
        self._message = message
        self._keeper = keeper
        self._number = 0

    async def take(self, runtime: Runtime, settings: Settings, text: str, *, afresh: bool) -> None:
        folder, task = self._folder, self._task
        resume = self.recorder.begin_turn(runtime.name, afresh=afresh)
        self.resumed = resume is not None
        self._number += 1
        checkpoint = await self._checkpoint() if settings.project else None
        with transaction(folder) as tx:
            prompt = prompts.steered(text, steering.in_force(task))
            self.channel.hear(task.record())
            self.channel.unread.clear()  # they are in the prompt
            if checkpoint and not task.record().get("checkpoint"):
                tx.update(task, checkpoint=checkpoint)
        payload = self._message.get("payload", {})
        if prompt != text or self._number > 1 or "after" in self._message:
            payload = payload | {"text": prompt}
        assignment = local.Assignment(
            agent=folder.name,
            settings=settings,
            prompt=prompt,
            resume=resume,
            instructions=files.read_text(folder / "instructions.md").strip(),
            context=[] if resume else self._context(runtime, settings, prompt),
            message={key: self._message.get(key) for key in ("id", "from", "ts")}
            | {"payload": payload},
            scripts=self._scripts(),
        )
        opening = {"number": self._number, "runtime": runtime.name, "checkpoint": checkpoint}
        self.recorder.add(events.event("turn", **opening))
        self.recorder.add(events.message(prompt))
        if runtime.kind != "script":
            self.channel.charge(spend.NOTHING)  # so that a model which reports none is "unknown"
        try:
            await self._perform(runtime, assignment)
        finally:
            await self.end_processes()

    async def end_processes(self) -> None:
        if not reaper.is_empty(self._keeper):
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(reaper.end, self.site.mark, self._keeper)

    async def _perform(self, runtime: Runtime, assignment: local.Assignment) -> None:
        if assignment.settings.cluster:
            from sage_core.cluster import executor

            await executor.perform(assignment, self.site, self.channel)
        elif runtime.kind == "vendor":
            from sage_core.execution import relay

            link = self.site.home.relay(assignment.agent)
            async with relay.serve(link, self.channel.call, self.site.mark):
                await local.perform(runtime, assignment, self.site, self.channel)
        else:
            await local.perform(runtime, assignment, self.site, self.channel)

    async def _checkpoint(self) -> str | None:
        from sage_core.git import checkpoints

        folder = self._folder
        try:
            return await anyio.to_thread.run_sync(
                checkpoints.take, self.site.workdir, folder.name, folder / "run"
            )
        except SageError as error:
            self.recorder.add(events.error(f"this turn has no checkpoint: {error}"))
            return None

    def _context(self, runtime: Runtime, settings: Settings, prompt: str) -> list[Json]:
        if runtime.kind == "script":
            return []
        from sage_core.history.context import recall

        budget = settings.options.get("context_tokens", runtime.context_tokens)
        context = recall(self._folder.history, max_tokens=int(budget))
        repeated = context and context[-1] == {"role": "user", "content": prompt}
        return context[:-1] if repeated else context

    def _scripts(self) -> dict[str, str]:
        scripts = shell.tools(self._folder.home.path / "tools")
        handler = files.read_text(self._folder / "handler.sh")
        return scripts | ({"handler.sh": handler} if handler else {})
