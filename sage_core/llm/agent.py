"""sage's own agent as a runtime. Each of `local`, `ollama` and `openai` is this and a provider."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio

from sage_core.base.errors import UsageError
from sage_core.llm.loop import MAX_STEPS, Loop
from sage_core.llm.providers.base import Model, count
from sage_core.llm.tools.builtin import FETCH, SECONDS, Workplace, delegation
from sage_core.llm.tools.toolbox import Toolbox
from sage_core.runtime import Agent, Capabilities, Conversation, Session, Turn

BRIEF = (
    "You are a coding agent in the user's project folder. Do the task with your tools, "
    "using relative paths. When it is done, say briefly what you did or found."
)


def capabilities(provider: type[Model]) -> Capabilities:
    return Capabilities(
        kind="loop", live_steer=True, context_tokens=provider.CONTEXT_TOKENS, cost=provider.COST
    )


async def start(provider: type[Model], agent: Agent) -> None:
    """Refuse settings that no turn could run with."""
    if unknown := min(agent.options.keys() - provider.OPTIONS, default=None):
        raise UsageError(
            f"{provider.RUNTIME} has no option {unknown!r}",
            hint=f"it takes {', '.join(provider.OPTIONS)}",
        )
    provider(agent.model, agent.options, agent.env)
    count(agent.options, "max_steps", MAX_STEPS)
    count(agent.options, "tool_seconds", SECONDS)


@asynccontextmanager
async def open_session(provider: type[Model], conversation: Conversation) -> AsyncIterator[Session]:
    agent = conversation.agent
    model = provider(agent.model, agent.options, agent.env)
    async with model.opened(), anyio.create_task_group() as group:
        group.start_soon(model.watch)
        yield _Session(model)
        group.cancel_scope.cancel()


class _Session:
    def __init__(self, model: Model) -> None:
        self._model = model

    async def turn(self, turn: Turn) -> None:
        agent, model = turn.agent, self._model
        seconds = count(agent.options, "tool_seconds", SECONDS)
        place = Workplace(agent.workdir, agent.env, agent.permissions, turn.ask, seconds)
        toolbox = Toolbox(place, turn.scripts, [FETCH, delegation(turn, model.RUNTIME)], model)
        system = {"role": "system", "content": f"{BRIEF}\n\n{turn.instructions}".strip()}
        context = [system, *turn.context, {"role": "user", "content": turn.prompt}]
        loop = Loop(model, context, turn.emit, toolbox, turn.filtered if agent.filter else None)

        async def listen() -> None:
            async for steer in turn.steers():
                loop.steers.append(steer)

        async with anyio.create_task_group() as group:
            group.start_soon(listen)
            await loop.run(count(agent.options, "max_steps", MAX_STEPS))
            group.cancel_scope.cancel()
