"""The public interface for runtimes.

A runtime is a module with two functions:

    async def start(agent: Agent) -> None    # check that it can run; raise SageError if not
    async def inject(turn: Turn) -> None     # do one turn; raise SageError to fail it

`start` runs when the agent is created and before each turn, so it must be quick. A turn is
stopped by cancelling `inject`. These module constants are optional:

    KIND        "vendor" (the default): `turn.prompt` holds all that the model must be told.
                "loop": the runtime is given `turn.context` and `turn.instructions` apart from
                the prompt, and passes what it sends through `turn.filtered` itself.
                "script": there is no model, so there are no follow-up turns and no slot.
    PROGRAM     the command that it drives, for `sage doctor` and the choice of a default.
    LIVE_STEER  True if `inject` reads `turn.steers()`.
    LEVELS      the permission levels that it can honour; all four by default.
    CONTEXT_TOKENS  how much of the history fits its model, unless the agent has that option.
"""

import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from sage_core.base.errors import ResumeLost, SageError, Unavailable
from sage_core.base.json import Json
from sage_core.process import children
from sage_core.protocol import events
from sage_core.protocol.events import Event

__all__ = ["Agent", "Request", "ResumeLost", "SageError", "Turn", "Unavailable", "events"]


@dataclass(frozen=True)
class Agent:
    """An agent's settings, on the machine where its turns run."""

    name: str
    model: str | None
    workdir: Path
    permissions: Literal["read-only", "ask", "edit", "full"]
    args: list[str]
    """Extra arguments for the vendor's CLI."""
    options: Json
    """Settings that only this runtime knows, such as an ACP agent's `command`."""
    filter: str | None
    state: Path
    """A folder for the runtime's own files, kept between turns."""
    env: Mapping[str, str]

    def which(self, program: str, install: str) -> str:
        """The path of a program, or an error that says how to `install` it."""
        found = shutil.which(program, path=self.env.get("PATH"))
        if found is None:
            raise SageError(
                f"{program} is not on the PATH; install it with `{install}`, "
                "or add its folder to `path` in config.toml"
            )
        with open(found, "rb") as file:
            first_line = file.readline(200).split()
        if first_line[:2] == [b"#!/usr/bin/env", b"node"] and program != "node":
            self.which("node", f"your package manager, for {program} needs it")
        return found


@dataclass(frozen=True)
class Request:
    """Something that the model wants to do. The engine applies the agent's level and rules."""

    tool: str
    command: str
    """The shell command, or for another kind a line that tells a person what is asked."""
    kind: Literal["command", "edit", "read", "other"] = "command"
    paths: Sequence[str] = ()
    """The files that an edit or a read touches."""


@dataclass(frozen=True)
class McpServer:
    """How a vendor's CLI starts `sage-mcp` as this agent. It holds no secret."""

    command: str
    args: list[str]
    env: dict[str, str]


class Channel(Protocol):
    """A turn's one way to the engine."""

    def emit(self, event: Event) -> None: ...
    async def ask(self, request: Request) -> bool: ...
    async def call(self, verb: str, arguments: Json) -> Json: ...
    async def next_steer(self) -> str: ...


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
    _filter_steers: bool = False

    def emit(self, event: Event) -> None:
        """Add an event to the history."""
        self.channel.emit(event)

    async def ask(self, request: Request) -> bool:
        """Whether the model may go ahead. This waits if someone has to approve."""
        return await self.channel.ask(request)

    async def call(self, verb: str, arguments: Json) -> Json:
        """Run one of sage's operations as this agent."""
        return await self.channel.call(verb, arguments)

    async def steers(self) -> AsyncIterator[str]:
        """Steers as they come, without end. Any that are left unread get a turn of their own."""
        while True:
            text = await self.channel.next_steer()
            yield await self.filtered(text) if self._filter_steers else text

    def spawn(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager[children.Child]:
        """Run a program in the workdir, with `env` added to the turn's environment."""
        merged = {**self.agent.env, **(env or {})}
        return children.spawn(
            argv, cwd=self.agent.workdir, env=merged, line_limit=self.line_limit, log=True
        )

    async def filtered(self, text: str) -> str:
        """`text` after the agent's filter. If the filter fails, so does the turn."""
        agent = self.agent
        if not agent.filter:
            return text
        try:
            return await children.capture(
                ["bash", "-o", "pipefail", "-c", agent.filter],
                cwd=agent.workdir,
                env=agent.env,
                stdin=text,
            )
        except SageError as error:
            raise SageError(f"the filter failed, so nothing was sent: {error}") from error
