"""Histories, passed on in batches as they grow."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal

import anyio

from sage_core.api.caller import Caller
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.history import jsonl, log, render
from sage_core.protocol.events import Event
from sage_core.store.home import AgentDir

Format = Literal["events", "markdown", "pieces"]

TAIL = 200
_BYTES_PER_EVENT = 4 << 10
"""With the limit on events, this bounds a batch, however long its runs of text are."""
_RETRACED = 10_000
"""The most events to look back over, for the start of the text that a cursor is in."""
_PAUSE = 0.003
"""Seconds after each batch. The more agents are busy, the larger and cheaper their batches."""


class Feed:
    """One reader's place in one agent's history."""

    def __init__(
        self,
        caller: Caller,
        agent: str,
        deliver: Callable[[Json], None],
        form: Format,
        cursor: str | None = None,
        limit: int = TAIL,
    ) -> None:
        self.agent = agent
        self._caller = caller
        self._folder = AgentDir(caller.home, agent)
        self._deliver = deliver
        self._form = form
        self._cursor = cursor
        self._limit = max(limit, 1)
        self._workdir = None
        with suppress(SageError):  # an agent with damaged settings still has a transcript
            self._workdir = self._folder.settings().workdir
        self._markdown = render.Markdown(self._workdir)
        if cursor and form == "markdown":  # to go on in the same line, quote or code block
            self._markdown.feed(_leading_up_to(cursor, self._folder.history))
        self._begun = False

    def advance(self) -> bool:
        """Deliver the next batch, and tell whether there was one."""
        path, room = self._folder.history, max(self._limit, TAIL) * _BYTES_PER_EVENT
        page = log.read(path, self._cursor, self._limit, room)
        if self._begun and page.cursor == self._cursor:
            return False
        self._caller.check_sees(self._folder)  # the name may have passed to another project
        reset = page.reset or not self._cursor
        if reset:
            self._markdown = render.Markdown(self._workdir)
        earlier = reset and log.read(path, log.START, 1, 0).events[:1] != page.events[:1]
        self._cursor, self._begun = page.cursor, True
        batch = {"agent": self.agent, "cursor": page.cursor, "reset": reset, "earlier": earlier}
        self._deliver(batch | {self._form: self._rendered(page.events)})
        return True

    def _rendered(self, events: list[Event]) -> object:
        if self._form == "markdown":
            return self._markdown.feed(events)
        if self._form == "pieces":
            return [each._asdict() for each in render.pieces(events, self._workdir)]
        return events


def _leading_up_to(cursor: str, path: Path) -> list[Event]:
    """The events before a cursor, back to the message that they answer."""
    events: list[Event] = []
    with log.opened(path) as descriptor:
        lines = log.backwards(descriptor, log.offset_of(descriptor, cursor) or 0)
        for _, line in islice(lines, _RETRACED):
            events += jsonl.parse(line)
            if events and events[-1]["type"] == "message":
                break
    return events[::-1]


class Feeds:
    def __init__(self) -> None:
        self._feeds: dict[tuple[str, str], Feed] = {}
        self.behind: set[str] = set()
        """Agents whose feeds may have more to deliver."""

    def add(self, reader: str, feed: Feed) -> None:
        """Deliver a feed's first batch. It replaces the reader's earlier feed of that agent."""
        feed.advance()
        self._feeds[reader, feed.agent] = feed
        self.behind.add(feed.agent)

    def drop(self, reader: str, agent: str) -> None:
        self._feeds.pop((reader, agent), None)

    def agents(self) -> set[str]:
        return {agent for _, agent in self._feeds}

    async def advance(self, agents: Iterable[str]) -> None:
        """Deliver a batch from each of these agents, with room for requests in between."""
        due, self.behind = {*agents, *self.behind}, set()
        for key in [key for key in self._feeds if key[1] in due]:
            with suppress(SageError, OSError):
                if (feed := self._feeds.get(key)) and feed.advance():
                    self.behind.add(feed.agent)
                    await anyio.sleep(_PAUSE)
