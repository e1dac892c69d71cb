"""sage's own agent on an embedded model, with no key and no server."""

from functools import partial

from sage_core.llm import agent
from sage_core.llm.providers.local import Local

CAPABILITIES = agent.capabilities(Local)
start = partial(agent.start, Local)
open_session = partial(agent.open_session, Local)
footprint = agent.footprint
