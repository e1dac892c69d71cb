"""Codex, through its app-server: JSON-RPC on stdio, which has steering and approvals."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from sage_core.runtime import Agent, Capabilities, Conversation, Session, Turn, jsonrpc

from . import sandbox
from .thread import Thread
from .turn import CodexTurn

CAPABILITIES = Capabilities(
    program="codex",
    live_steer=True,
    instructions=True,
    images=True,
    plan=True,
    effort=True,
    cost=False,
)
footprint = sandbox.footprint


async def start(agent: Agent) -> None:
    agent.which("codex", "npm install -g @openai/codex")


@dataclass
class CodexSession:
    thread: Thread

    async def turn(self, turn: Turn) -> None:
        await CodexTurn(self.thread, turn).run()


@asynccontextmanager
async def open_session(conversation: Conversation) -> AsyncIterator[Session]:
    argv = ["codex", "app-server", *conversation.agent.args]
    async with conversation.spawn(argv) as child, jsonrpc.connect(child) as connection:
        child.grace = 0.3  # it saves the thread before it ends a turn, then idles for two seconds
        thread = Thread(conversation, connection)
        await thread.open()
        yield CodexSession(thread)
