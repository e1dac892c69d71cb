"""Following histories as they grow."""

from collections.abc import AsyncIterator, Mapping
from itertools import islice

import anyio

from sage_core.api.client import Client
from sage_core.api.verbs.peek import peek, read_page
from sage_core.api.verbs.status import status
from sage_core.base.errors import SageError
from sage_core.history import log
from sage_core.protocol.events import Event
from sage_core.protocol.results import Peeked
from sage_core.protocol.streams import Batch
from sage_core.store import wakeups
from sage_core.store.home import AgentDir

START = log.START
"""The cursor before the first event."""

_BYTES_PER_EVENT = 4 << 10
_LEAST_ROOM = 200 * _BYTES_PER_EVENT
"""With the limit on events, these bound a batch, however long its runs of text are."""
_RETRACED = 10_000
"""The most events to look back over, for the start of the text that a cursor is in."""


class HistoryFeed:
    """One reader's place in one agent's history. The first batch comes even if it is empty."""

    def __init__(
        self, client: Client, agent: str, cursor: str | None, limit: int, outlives_removal: bool
    ) -> None:
        self.agent = agent
        self.cursor = cursor
        self._client = client
        self._limit = max(limit, 1)
        self._outlives_removal = outlives_removal
        self._begun = False
        self._reading = anyio.Lock(fast_acquire=True)

    async def __aiter__(self) -> AsyncIterator[Batch]:
        with wakeups.Listener(
            self._client.caller.home, "events", "state", agents=[self.agent]
        ) as news:
            while True:
                try:
                    async for batch in self.unread():
                        yield batch
                except SageError as error:
                    if not (self._begun and error.code in ("not_found", "forbidden")):
                        raise
                    if not self._outlives_removal:
                        return
                await news.wait(self._client.rescan)

    async def unread(self) -> AsyncIterator[Batch]:
        """What the history holds by now. Two tasks may read one feed: each batch goes to one."""
        while batch := await self.read():
            yield batch

    async def read(self) -> Batch | None:
        async with self._reading:
            page = await self._page()
            if self._begun and page["cursor"] == self.cursor:
                return None
            reset = page["reset"] or not self.cursor
            self.cursor, self._begun = page["cursor"], True
        return Batch(
            agent=self.agent,
            events=page["events"],
            cursor=page["cursor"],
            reset=reset,
            earlier=page["earlier"],
        )

    def leading_up(self) -> list[Event]:
        """The events before the cursor, back to the message that they answer."""
        events: list[Event] = []
        path = AgentDir(self._client.caller.home, self.agent).history
        for event in islice(log.latest_first(path, before=self.cursor or START), _RETRACED):
            events.append(event)
            if event["type"] == "message":
                break
        return events[::-1]

    async def _page(self) -> Peeked:
        caller, room = self._client.caller, max(self._limit * _BYTES_PER_EVENT, _LEAST_ROOM)
        if caller.relay:
            return await self._client.call_async(
                peek,
                agent=self.agent,
                cursor=self.cursor,
                limit=self._limit,
                room=room,
                files=False,
            )
        folder = caller.home.folder(self.agent)
        caller.check_sees(folder)  # each time, for the name may pass to another project
        return read_page(folder, self.cursor, self._limit, room)


async def of_everyone(client: Client, cursors: Mapping[str, str]) -> AsyncIterator[Batch]:
    feeds: dict[str, HistoryFeed] = {}
    with wakeups.Listener(client.caller.home, "events", "state") as news:
        due: set[str] = set()
        while True:
            if not due:
                due = {agent["name"] for agent in (await client.call_async(status))["agents"]}
            for name in sorted(due):
                if name not in feeds:
                    feeds[name] = client.history(name, cursors.get(name, START))
                try:
                    async for batch in feeds[name].unread():
                        yield batch
                except SageError:  # removed, or out of reach
                    feeds[name].cursor = START
            due = await news.wait(client.rescan)
