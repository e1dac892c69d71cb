"""A conversation that stays open from turn to turn."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sage_core.process.spawner import Child
from sage_core.protocol.sessions import SlashCommand
from sage_core.runtime.agent import Agent, McpServer, spawner
from sage_core.runtime.turn import Turn


@dataclass(frozen=True)
class Conversation:
    """All that `open_session` is given. If any of it changes, sage opens another session."""

    agent: Agent
    resume: str | None
    """The conversation to go on with. If the vendor has lost it, raise `ResumeLost`."""
    instructions: str
    """The standing instructions, for a runtime whose capabilities have `instructions`."""
    budget_usd: float | None
    """What was left of the tightest dollar budget over the agent when the session opened."""
    mcp: McpServer
    scratch: Path
    """A private folder that is deleted when the session closes."""
    line_limit: int
    report_background: Callable[[Sequence[str]], None]
    """Say what runs in the background, such as a server: a line for each, the whole list."""
    report_commands: Callable[[Sequence[SlashCommand]], None]
    """Say which slash commands and skills a prompt can begin with: the whole list."""

    def spawn(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None
    ) -> AbstractAsyncContextManager[Child]:
        """Run a program in the workdir, with `env` added to the agent's environment."""
        return spawner(self.agent, line_limit=self.line_limit).spawn(argv, env, log=True)


class Session(Protocol):
    """What `open_session` yields."""

    async def turn(self, turn: Turn) -> None:
        """Do one turn. If it fails or is cancelled, the session is closed next."""
