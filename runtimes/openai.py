"""sage's own agent on any server that speaks OpenAI's chat completions."""

from functools import partial

from sage_core.llm import agent
from sage_core.llm.providers.openai import OpenAI

CAPABILITIES = agent.capabilities(OpenAI)
start = partial(agent.start, OpenAI)
open_session = partial(agent.open_session, OpenAI)
footprint = agent.footprint
