"""A turn's requests: settled by the agent's rights, or put to whoever oversees it."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import anyio

from sage_core.protocol import rules
from sage_core.protocol.events import Event, event
from sage_core.protocol.permissions import HOST
from sage_core.protocol.requests import Asked, RequestRecord
from sage_core.runtime import Answer, Request
from sage_core.store import requests, steering, wakeups
from sage_core.store.settings import Settings
from sage_core.store.task import Task
from sage_core.store.transaction import transaction


class Requests:
    def __init__(
        self, task: Task, settings: Settings, emit: Callable[[Event], None], patience: float
    ) -> None:
        self._task = task
        self._folder = task.folder
        self._settings = settings
        self._emit = emit
        self._patience = patience

    async def settle(self, request: Request, *, carries_refusal: bool) -> Answer:
        """The answer. What was said with it becomes a steer, unless the runtime will carry it."""
        asked = await self._described(request)
        rights = requests.rights_of(self._folder, self._settings)
        permitted = requests.permits(rights, Path(self._settings.workdir), asked)
        if permitted:
            return Answer("allowed")
        if permitted is False:
            return self._deny(asked)
        record = await self._put(asked)
        verdict, reason = record["answer"], str(record.get("reason") or "")
        if verdict not in ("allowed", "expired"):  # the file may have been answered by hand
            verdict = "denied"
        if reason and (verdict == "allowed" or not carries_refusal):
            self._steer(f"About your request ({asked['command']}), which was {verdict}: {reason}")
        answers = record.get("answers", [])
        return Answer(verdict, reason, answers, by_person=record.get("by_person", False))

    async def _described(self, request: Request) -> Asked:
        settings, warning = self._settings, request.warning
        if request.kind == "edit" and settings.permissions in ("ask", "edit") and not warning:
            from sage_core.store import protected

            warning = await anyio.to_thread.run_sync(
                protected.warning, self._folder.home, settings, request.paths
            )
        plain = request.kind == "command" and not (warning or request.needs_person)
        asked = Asked(
            tool=request.tool,
            command=request.command or _summary(request),
            kind=request.kind,
            paths=list(request.paths),
            cwd=settings.workdir,
            rule=rules.rule_for(request.command) if plain else None,
        )
        if request.kind == "host":
            asked["rule"] = HOST + request.command
        if request.diff:
            asked["diff"] = request.diff
        if request.questions:
            asked["questions"] = list(request.questions)
        if request.plan:
            asked["plan"] = request.plan
        if warning:
            asked["warning"] = warning
        if request.needs_person:
            asked["needs_person"] = True
        return asked

    def _deny(self, asked: Asked) -> Answer:
        level = self._settings.permissions
        with transaction(self._folder) as tx:
            opened = requests.open_request(tx, self._task, asked, self._patience)
            self._emit(event("approval", **requests.answer(tx, opened, "denied", level)))
        return Answer("denied", f"this agent's permission level is {level}")

    async def _put(self, asked: Asked) -> RequestRecord:
        """The request once it has been answered, or has expired."""
        folder, unanswered = self._folder, "withdrawn"
        with wakeups.Listener(folder.home, "state", agents=[folder.name]) as news:
            with transaction(folder) as tx:
                record = requests.open_request(tx, self._task, asked, self._patience)
            try:
                self._emit(event("approval", **record))
                with anyio.move_on_after(self._patience):
                    while not (requests.read(folder, record["id"]) or record)["answer"]:
                        await news.wait()
                unanswered = "timeout"
            finally:
                with suppress(OSError), transaction(folder) as tx:
                    record = requests.answer(tx, record, "expired", unanswered)
                    self._emit(event("approval", **record))
        return record

    def _steer(self, text: str) -> None:
        with transaction(self._folder) as tx:
            steering.attach(tx, self._task, text, once=True)


def _summary(request: Request) -> str:
    if request.kind == "plan":
        return "go on with its plan"
    return " ".join(question["text"] for question in request.questions)
