"""sage's own agent on an embedded model, with no key and no server."""

from sage_core.llm import loop
from sage_core.llm.providers.local import Local
from sage_core.runtime import Agent, Turn

KIND = "loop"
LIVE_STEER = True
CONTEXT_TOKENS = Local.CONTEXT_TOKENS


async def start(agent: Agent) -> None:
    loop.check(agent, Local)


async def inject(turn: Turn) -> None:
    await loop.inject(turn, Local)
