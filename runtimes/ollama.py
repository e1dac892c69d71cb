"""sage's own agent on a model that Ollama serves."""

from sage_core.llm import loop
from sage_core.llm.providers.ollama import Ollama
from sage_core.runtime import Agent, Turn

KIND = "loop"
LIVE_STEER = True
CONTEXT_TOKENS = Ollama.CONTEXT_TOKENS


async def start(agent: Agent) -> None:
    loop.check(agent, Ollama)


async def inject(turn: Turn) -> None:
    await loop.inject(turn, Ollama)
