"""Streaming histories to the terminal as they grow."""

import sys
from collections.abc import Callable

from sage_cli import show
from sage_cli.command import Invocation
from sage_core.history import log
from sage_core.history.render import Transcript
from sage_core.protocol.events import Event
from sage_core.store import supervisor, wakeups
from sage_core.store.home import AgentDir


class Screen:
    """Prints the events of one or more agents, with a heading when the speaker changes."""

    def __init__(self, cli: Invocation, *, headings: bool = False) -> None:
        self._cli = cli
        self._headings = headings
        self._speaker: str | None = None
        self._transcript = Transcript(colour=show.coloured(sys.stdout))

    def show(self, agent: str, event: Event) -> None:
        if self._cli.printed_json({"agent": agent, **event}):
            return
        if self._headings and agent != self._speaker:
            print(f"{self._transcript.close()}── {agent} ──")
            self._speaker = agent
        sys.stdout.write(self._transcript.feed(event))

    def close(self) -> None:
        sys.stdout.write(self._transcript.close())


def follow(
    cli: Invocation,
    cursors: dict[str, str],
    on_event: Callable[[str, Event], None],
    *,
    until: Callable[[], bool] = lambda: False,
    newcomers: bool = False,
) -> None:
    """Pass on each agent's events from its cursor, up to the moment that `until` holds."""
    home = cli.caller.home
    with wakeups.Listener(home, "events", "state") as news:
        while True:
            ended = until()
            for name in home.names() if newcomers else list(cursors):
                folder = AgentDir(home, name)
                supervisor.reconcile(folder)
                cursors[name] = _catch_up(folder, cursors.get(name, log.START), on_event)
            sys.stdout.flush()
            if ended:
                return
            news.wait_blocking()


def _catch_up(folder: AgentDir, cursor: str, on_event: Callable[[str, Event], None]) -> str:
    while (page := log.read(folder.history, cursor, limit=30)).cursor != cursor:
        if page.reset:
            show.note(f"the history of {folder.name} was cut; it now ends like this")
        for event in page.events:
            on_event(folder.name, event)
        cursor = page.cursor
    return cursor
