"""The window's agents, and `sage/agents`, which tells the editor of them."""

from collections.abc import AsyncIterator

from sage_core.api import answers
from sage_core.api.streams.agents import Agents
from sage_core.history import render
from sage_core.protocol.requests import RequestRecord
from sage_core.protocol.streams import AgentNews, LiveAgent, OfferedRequest
from sage_lsp.window import Window


class Board:
    def __init__(self, window: Window) -> None:
        self._window = window
        self._feed = window.client.agents()
        self._announced: Agents | None = None
        """What the editor last heard, if it has subscribed."""
        self._only_changes = False

    @property
    def agents(self) -> Agents:
        return self._feed.agents

    def states(self) -> AsyncIterator[Agents]:
        """The agents now, and after each change."""
        return aiter(self._feed)

    async def keep_current(self) -> None:
        await self._feed.keep_current()

    async def keep_announcing(self) -> None:
        async for _ in self._feed:
            self._announce()

    async def refresh(self, names: set[str] | None = None) -> None:
        """Look again at once. The editor has been told when this returns."""
        await self._feed.refresh(names)
        self._announce()

    async def subscribe(self, *, only_changes: bool) -> None:
        await self._feed.refresh()
        self._only_changes, self._announced = only_changes, {}
        self._announce(reset=True)

    def unsubscribe(self) -> None:
        self._announced = None

    def _announce(self, *, reset: bool = False) -> None:
        before, now = self._announced, self.agents
        if before is None or (before is now and not reset):
            return
        self._announced = now
        if self._only_changes:
            changed = [_shown(agent) for name, agent in now.items() if before.get(name) != agent]
            removed = [name for name in before if name not in now]
            news = AgentNews(agents=changed, removed=removed, reset=reset)
        else:
            news = AgentNews(agents=list(map(_shown, now.values())))
        self._window.notify("sage/agents", news)


def _shown(agent: LiveAgent) -> LiveAgent:
    return {**agent, "requests": list(map(_offered, agent["requests"]))}


def _offered(request: RequestRecord) -> OfferedRequest:
    choices = answers.choices(request)
    always = any(each["name"] == "always" for each in choices)
    shown = OfferedRequest(**request, always=always, choices=choices)
    shown["command"] = render.asked(request)
    if diff := request.get("diff"):
        shown["diff"] = render.visible_diff(diff)
    if rule := request.get("rule"):
        shown["rule"] = render.visible(rule)
    return shown
