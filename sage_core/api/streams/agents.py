"""Following the agents: what each is doing, and what waits for an answer."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from itertools import islice

import anyio

from sage_core.api import views
from sage_core.api.client import Client
from sage_core.api.verbs.status import status
from sage_core.base.errors import SageError
from sage_core.history import jsonl, log, render
from sage_core.protocol.results import AgentView
from sage_core.protocol.streams import LiveAgent
from sage_core.store import supervisor, wakeups
from sage_core.store.home import AgentDir

Agents = dict[str, LiveAgent]
"""By name, parents before their children."""

_PAUSE = 0.1
"""Seconds between two looks at agents that keep ringing, and as long again for each five."""
_RECENT = 400
"""Events after which a tool call is no longer what an agent is doing."""


class AgentFeed:
    """While `keep_current` runs, any number of tasks may iterate over it."""

    def __init__(self, client: Client, root: str | None) -> None:
        self.agents: Agents = {}
        self._client = client
        self._caller = client.caller
        self._root = root
        self._changed = anyio.Event()
        self._looking = anyio.Lock()

    async def __aiter__(self) -> AsyncIterator[Agents]:
        """The agents now, and after each change."""
        while True:
            changed = self._changed
            yield self.agents
            await changed.wait()

    async def keep_current(self) -> None:
        with wakeups.Listener(self._caller.home, "state", "events") as news:
            while True:
                looked_at = await self.refresh()
                rescan = anyio.current_time() + self._client.rescan * max(1, looked_at / 20)
                while (left := rescan - anyio.current_time()) > 0:
                    if rung := await news.wait(left):
                        await self.refresh(rung)
                        await anyio.sleep(_PAUSE * (1 + len(rung) / 5))

    async def refresh(self, names: set[str] | None = None) -> int:
        """Look at some agents again, or at all. Returns how many it looked at."""
        async with self._looking:
            if self._caller.relay:
                listed = await self._client.call_async(status, agent=self._root)
                agents = {each["name"]: _listed(each, None, None) for each in listed["agents"]}
            else:
                names = names or {*self._caller.home.names(), *self.agents}
                agents = await anyio.to_thread.run_sync(self._looked_at, names)
            if agents != self.agents:
                self.agents = agents
                self._changed.set()
                self._changed = anyio.Event()
        return len(names or agents)

    def _looked_at(self, names: set[str]) -> Agents:
        caller, root = self._caller, self._root
        agents = {name: agent for name, agent in self.agents.items() if name not in names}
        for folder in filter(None, map(caller.home.find, names)):
            if root and not (folder.name == root or folder.descends_from(root)):
                continue
            with suppress(SageError, OSError):  # another project's, or just removed
                caller.check_sees(folder)
                supervisor.reconcile(folder, caller.may_wake)
                agent = views.agent(folder)
                activity = agent["task"] and _activity(folder, agent)
                agents[folder.name] = _listed(agent, activity, _review(folder))
        if any(each["parent"] and each["parent"] not in agents for each in agents.values()):
            for name in agents.keys() - names:  # orphans pass to their grandparent without a ring
                agents[name] = {**agents[name], "parent": AgentDir(caller.home, name).parent()}
        in_order = sorted(agents, key=lambda name: [*_lineage(agents, name)][::-1])
        return {name: agents[name] for name in in_order}


def _listed(agent: AgentView, activity: str | None, review: str | None) -> LiveAgent:
    return {**agent, "silent": None, "activity": activity, "review": review}


def _lineage(agents: Agents, name: str) -> Iterator[str]:
    """An agent, then its ancestors. Parents edited by hand may form a ring."""
    for _ in agents:
        yield name
        if (name := agents[name]["parent"] or "") not in agents:
            return


def _review(folder: AgentDir) -> str | None:
    """Files there are replaced and never rewritten, so each change shows on its folder."""
    places = [folder / "review", folder / "review/comments"]
    return " ".join(str(each.stat().st_mtime_ns) for each in places if each.exists()) or None


def _activity(folder: AgentDir, agent: AgentView) -> str | None:
    """The running task's latest tool call. Only lines that may hold one are parsed."""
    with log.opened(folder.history) as descriptor:
        for _, line in islice(log.backwards(descriptor), _RECENT):
            for event in jsonl.parse(line) if b'"tool_call"' in line else ():
                if event["type"] == "tool_call" and event.get("task") == agent["task"]:
                    return render.call_summary(event["payload"], agent["workdir"])
    return None
