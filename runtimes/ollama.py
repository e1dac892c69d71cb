"""sage's own agent on a model that Ollama serves."""

from functools import partial

from sage_core.llm import agent
from sage_core.llm.providers.ollama import Ollama

CAPABILITIES = agent.capabilities(Ollama)
start = partial(agent.start, Ollama)
open_session = partial(agent.open_session, Ollama)
footprint = agent.footprint
