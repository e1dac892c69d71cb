"""sage's own agent on any server that speaks OpenAI's chat completions."""

from sage_core.llm import loop
from sage_core.llm.providers.openai import OpenAI
from sage_core.runtime import Agent, Turn

KIND = "loop"
LIVE_STEER = True
CONTEXT_TOKENS = OpenAI.CONTEXT_TOKENS


async def start(agent: Agent) -> None:
    loop.check(agent, OpenAI)


async def inject(turn: Turn) -> None:
    await loop.inject(turn, OpenAI)
