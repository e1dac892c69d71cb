"""The window's agents as they are now, for everything that shows their state."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from itertools import islice

import anyio

from sage_core.api import views
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.history import jsonl, log, render
from sage_core.store.home import AgentDir
from sage_lsp.window import Window

_PAUSE = 0.1
"""Seconds between two looks at agents that keep ringing, and as long again for each five."""
_RESCAN = 5.0
"""Seconds between two looks at all of them, for each twenty, for changes made by hand."""
_RECENT = 400
"""Events after which a tool call is no longer what an agent is doing."""


class Board:
    def __init__(self, window: Window) -> None:
        self.agents: dict[str, Json] = {}
        """By name, parents before their children."""
        self.subscribed = False
        """Whether the editor is sent `sage/agents` on each change."""
        self._window = window
        self._stale: set[str] = set()
        self._touched = anyio.Event()
        self._changed = anyio.Event()
        self._looking = anyio.Lock()

    def touch(self, names: Iterable[str]) -> None:
        self._stale.update(names)
        if self._stale:
            self._touched.set()

    async def states(self) -> AsyncIterator[dict[str, Json]]:
        """The agents now, and after each change."""
        while True:
            changed = self._changed
            yield self.agents
            await changed.wait()

    async def subscribe(self) -> None:
        await self.refresh()
        self.subscribed = True
        self._announce()

    async def keep_current(self) -> None:
        while True:
            with anyio.CancelScope() as rescan:
                known = await self.refresh()
                rescan.deadline = anyio.current_time() + _RESCAN * max(1, known / 20)
                while True:
                    await self._touched.wait()
                    with anyio.CancelScope(shield=True):
                        stale, self._stale, self._touched = self._stale, set(), anyio.Event()
                        await self.refresh(stale)
                    await anyio.sleep(_PAUSE * (1 + len(stale) / 5))

    async def refresh(self, names: set[str] | None = None) -> int:
        """Look at some agents again, or at all. Returns how many it looked at."""
        async with self._looking:
            names = names or {*self._window.caller.home.names(), *self.agents}
            agents = await anyio.to_thread.run_sync(self._looked_at, names)
            if agents != self.agents:
                self.agents = agents
                self._changed.set()
                self._changed = anyio.Event()
                self._announce()
        return len(names)

    def _announce(self) -> None:
        if self.subscribed:
            self._window.notify("sage/agents", {"agents": list(self.agents.values())})

    def _looked_at(self, names: set[str]) -> dict[str, Json]:
        caller = self._window.caller
        agents = {name: agent for name, agent in self.agents.items() if name not in names}
        for folder in filter(None, map(caller.home.find, names)):
            with suppress(SageError, OSError):  # another project's, or just removed
                caller.check_sees(folder)
                agent: Json = dict(views.agent(folder))
                del agent["silent"]
                agent["requests"] = list(map(_to_put, agent["requests"]))
                agent["activity"] = agent["task"] and _activity(folder, agent)
                agents[folder.name] = agent
        if any(each["parent"] and each["parent"] not in agents for each in agents.values()):
            for name in agents.keys() - names:  # orphans pass to their grandparent without a ring
                agents[name] = agents[name] | {"parent": AgentDir(caller.home, name).parent()}
        return {
            name: agents[name] for name in sorted(agents, key=lambda n: [*_line(agents, n)][::-1])
        }


def _line(agents: dict[str, Json], name: str) -> Iterator[str]:
    """An agent, then its ancestors. Parents edited by hand may form a ring."""
    for _ in agents:
        yield name
        if (name := agents[name]["parent"]) not in agents:
            return


def _to_put(request: Json) -> Json:
    always = bool(request.get("rule"))
    return request | {"command": render.asked(request), "always": always}


def _activity(folder: AgentDir, agent: Json) -> str | None:
    with log.opened(folder.history) as descriptor:
        for _, line in islice(log.backwards(descriptor), _RECENT):
            for event in jsonl.parse(line) if b'"tool_call"' in line else ():
                if event["type"] == "tool_call" and event.get("task") == agent["task"]:
                    return render.call_summary(event["payload"], agent["workdir"])
    return None
