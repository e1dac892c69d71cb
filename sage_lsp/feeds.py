"""Histories, passed on to the editor in batches as they grow."""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import anyio
from anyio.abc import TaskGroup

from sage_core.api import lookups
from sage_core.api.client import Client
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.history import render
from sage_core.protocol.streams import Batch, Stretch

Format = Literal["events", "markdown", "pieces"]

TAIL = 200
_PAUSE = 0.003
"""Seconds after each batch. The more agents are busy, the larger and cheaper their batches."""


class PieceBatch(Stretch):
    """`sage/events`, in the format `pieces`."""

    pieces: list[render.Piece]


class Feed:
    """One agent's history, in one format, for one reader."""

    def __init__(
        self,
        client: Client,
        agent: str,
        deliver: Callable[[Json], None],
        form: Format,
        cursor: str | None = None,
        limit: int = TAIL,
    ) -> None:
        self.history = client.history(agent, cursor, limit, outlives_removal=True)
        self.reading = anyio.CancelScope()
        self._client = client
        self._deliver = deliver
        self._form = form
        self._begin()
        if cursor and form == "markdown":  # to go on in the same line, quote or code block
            self._markdown.feed(self.history.leading_up())

    def pass_on(self, batch: Batch) -> None:
        if batch["reset"]:
            self._begin()
        rest = {key: value for key, value in batch.items() if key != "events"}
        for event in batch["events"]:
            if event["type"] == "usage" and (context := event["payload"].get("context")):
                rest["context"] = context
        self._deliver(rest | {self._form: self._rendered(batch)})

    def _begin(self) -> None:
        self._workdir = lookups.workdir_of(self._client.caller, self.history.agent)
        self._markdown = render.Markdown(self._workdir)

    def _rendered(self, batch: Batch) -> object:
        if self._form == "markdown":
            return self._markdown.feed(batch["events"])
        if self._form == "pieces":
            return [each._asdict() for each in render.pieces(batch["events"], self._workdir)]
        return batch["events"]


class Feeds:
    def __init__(self) -> None:
        self._feeds: dict[tuple[str, str], Feed] = {}
        self._group: TaskGroup
        self._running = anyio.Event()
        self._pausing = anyio.Lock()

    async def run(self) -> None:
        async with anyio.create_task_group() as self._group:
            self._running.set()
            await anyio.sleep_forever()

    async def add(self, reader: str, feed: Feed) -> None:
        """Deliver a feed's first batch. It replaces the reader's earlier feed of that agent."""
        await self._running.wait()
        first = await feed.history.read()
        self.drop(reader, feed.history.agent)
        self._feeds[reader, feed.history.agent] = feed
        if first:
            feed.pass_on(first)
        self._group.start_soon(self._follow, feed)

    def drop(self, reader: str, agent: str) -> None:
        if feed := self._feeds.pop((reader, agent), None):
            feed.reading.cancel()

    async def _follow(self, feed: Feed) -> None:
        with feed.reading, suppress(SageError, OSError):
            async for batch in feed.history:
                await anyio.lowlevel.checkpoint_if_cancelled()  # it has just been replaced
                feed.pass_on(batch)
                async with self._pausing:  # all feeds take turns, which leaves room for requests
                    await anyio.sleep(_PAUSE)
