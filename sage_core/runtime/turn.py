"""One turn of a task, and its channel to the engine."""

from base64 import b64encode
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import anyio

from sage_core.base.json import Json
from sage_core.process.spawner import Child
from sage_core.protocol.events import Event, notice
from sage_core.runtime.agent import Agent, McpServer, filtered, spawner
from sage_core.runtime.requests import Answer, Request


@dataclass(frozen=True)
class Image:
    """A picture that was sent with the task. Its file lasts as long as the turn."""

    path: Path
    media_type: str

    def base64(self) -> str:
        return b64encode(self.path.read_bytes()).decode()


class Channel(Protocol):
    """A turn's one way to the engine."""

    def emit(self, event: Event) -> None: ...
    async def ask(self, request: Request) -> bool: ...
    async def request(self, request: Request) -> Answer: ...
    async def call(self, verb: str, arguments: Json) -> Json: ...
    async def next_steer(self) -> str:
        """The oldest steer that is unread. It stays so until it is given to `steer_heard`."""

    def steer_heard(self, text: str) -> None: ...


@dataclass(frozen=True)
class Turn:
    """One turn of a task: plain data, and a channel to the engine."""

    agent: Agent
    prompt: str
    resume: str | None
    """The conversation to go on with. If the vendor has lost it, raise `ResumeLost`."""
    instructions: str
    context: list[Json]
    """For a "loop": the history before this prompt, reduced to Ollama's messages."""
    message: Json
    """The task as it was sent: `{id, from, payload, ts}`."""
    scripts: dict[str, str]
    """Shell sources by name: `tools/*.sh`, and `handler.sh` if the agent has one."""
    mcp: McpServer
    scratch: Path
    """A private folder that is deleted after the turn."""
    line_limit: int
    channel: Channel
    images: Sequence[Image] = ()
    plan: bool = False
    """It must only read, ask with its plan, and go on if that is allowed."""
    _filter_steers: bool = False

    def emit(self, event: Event) -> None:
        """Add an event to the history."""
        self.channel.emit(event)
        sandbox = self.agent._sandbox if event["type"] == "tool_result" else None
        if sandbox and (blocked := sandbox.explain(str(event["payload"].get("text")))):
            self.channel.emit(notice(blocked))

    async def request(self, request: Request) -> Answer:
        """Ask, and wait if someone has to answer. To withdraw the request, cancel the call.

        If it is not allowed, give the model the answer's `refusal`.
        """
        return await self.channel.request(request)

    async def ask(self, request: Request) -> bool:
        """As `request`, for a vendor that hears only yes or no: a reason comes as a steer."""
        return await self.channel.ask(request)

    async def call(self, verb: str, arguments: Json) -> Json:
        """Run one of sage's operations as this agent."""
        return await self.channel.call(verb, arguments)

    async def steers(self) -> AsyncIterator[str]:
        """Steers as they come, without end. Any that are left unread get a turn of their own."""
        while True:
            text = await self.channel.next_steer()
            sent = await self.filtered(text) if self._filter_steers else text
            await anyio.lowlevel.checkpoint_if_cancelled()  # it would never reach the model
            self.channel.steer_heard(text)
            yield sent

    def spawn(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager[Child]:
        """Run a program in the workdir, with `env` added to the turn's environment."""
        return spawner(self.agent, line_limit=self.line_limit).spawn(argv, env, log=True)

    async def filtered(self, text: str) -> str:
        """`text` after the agent's filter. If the filter fails, so does the turn."""
        return await filtered(self.agent, text)
