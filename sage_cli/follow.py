"""Streaming histories to stdout as they grow."""

import sys
from collections.abc import AsyncIterable
from contextlib import suppress

from sage_cli import loop, show
from sage_cli.command import Invocation
from sage_core.api import lookups
from sage_core.base.json import Json
from sage_core.history.render import Transcript
from sage_core.protocol.events import Event
from sage_core.protocol.streams import Batch


def one(cli: Invocation, agent: str, page: Json, *, onwards: bool = True) -> None:
    """Print a page of an agent's history, and what follows it until Ctrl-C."""
    screen = _Screen(cli, headings=False)
    with suppress(KeyboardInterrupt):
        screen.show(agent, page["events"])
        if onwards:
            loop.run(lambda: screen.stream(cli.client.history(agent, page["cursor"])))
            screen.close()
            show.note(f"{agent} was removed")
    screen.close()


def everyone(cli: Invocation, pages: dict[str, Json]) -> None:
    """The same for all agents, and for those that are made meanwhile."""
    screen = _Screen(cli, headings=True)
    cursors = {agent: page["cursor"] for agent, page in pages.items()}
    with suppress(KeyboardInterrupt):
        for agent, page in pages.items():
            screen.show(agent, page["events"])
        loop.run(screen.stream, cli.client.histories(cursors))
    screen.close()


class _Screen:
    def __init__(self, cli: Invocation, *, headings: bool) -> None:
        self._cli = cli
        self._headings = headings
        self._speaker: str | None = None
        self._transcript = Transcript()

    async def stream(self, batches: AsyncIterable[Batch]) -> None:
        async for batch in batches:
            if batch["reset"]:
                show.note(f"the history of {batch['agent']} was cut; it now ends like this")
            self.show(batch["agent"], batch["events"])

    def show(self, agent: str, events: list[Event]) -> None:
        for event in events:
            if not self._cli.printed_json({"agent": agent, **event}):
                self._give_the_word_to(agent)
                sys.stdout.write(self._transcript.feed(event))
        sys.stdout.flush()

    def close(self) -> None:
        print(self._transcript.close(), end="", flush=True)

    def _give_the_word_to(self, agent: str) -> None:
        if agent != self._speaker:
            self.close()
            if self._headings:
                print(f"── {agent} ──")
            workdir, self._speaker = lookups.workdir_of(self._cli.caller, agent), agent
            self._transcript = Transcript(workdir, colour=show.coloured(sys.stdout))
