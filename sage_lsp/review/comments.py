"""The comments that have not been sent yet, as diagnostics on the agents' files."""

from collections import defaultdict
from pathlib import Path

import anyio
from lsprotocol import types
from pygls.uris import to_fs_path

from sage_core.api.verbs.review import review
from sage_core.base.errors import SageError
from sage_core.base.text import printable
from sage_core.protocol.review import Comment
from sage_lsp.board import Board
from sage_lsp.window import Window

SOURCE = "sage"


class Comments:
    def __init__(self, window: Window, board: Board) -> None:
        self._window = window
        self._board = board
        self._open: dict[str, list[tuple[Path, Comment]]] = {}
        """By agent, each comment with its file."""
        self._published: dict[Path, list[types.Diagnostic]] = {}
        self._reading = anyio.Lock()

    def of(self, agent: str) -> list[tuple[Path, Comment]]:
        return self._open.get(agent, [])

    async def keep_current(self) -> None:
        """Read an agent's comments when they change, and when a task may have moved their lines."""
        before: dict[str, object] = {}
        async for agents in self._board.states():
            now: dict[str, object] = {
                name: (agent["review"], agent["last"])
                for name, agent in agents.items()
                if agent["review"]
            }
            await self._read([name for name in before | now if before.get(name) != now.get(name)])
            before = now

    async def follow_lines(self, uri: str) -> None:
        """After a save, which may have moved the lines that a file's comments are on."""
        file = Path(to_fs_path(uri) or "")
        await self._read([name for name in self._open if file in dict(self.of(name))])

    async def _read(self, agents: list[str]) -> None:
        async with self._reading:
            for agent in agents:
                self._open[agent] = await self._fetch(agent)
            self._publish()

    async def _fetch(self, agent: str) -> list[tuple[Path, Comment]]:
        try:
            found = await self._window.client.call_async(review, agent=agent)
        except (SageError, OSError):  # it has just been removed
            return []
        unsent = (each for each in found["comments"] if each["state"] == "open")
        return [(Path(found["root"], each["path"]), each) for each in unsent]

    def _publish(self) -> None:
        now: dict[Path, list[types.Diagnostic]] = defaultdict(list)
        for agent, comments in self._open.items():
            for file, comment in comments:
                if comment["path"]:
                    now[file].append(_diagnostic(agent, comment))
        for file in self._published | now:
            if self._published.get(file) != now.get(file):
                params = types.PublishDiagnosticsParams(file.as_uri(), now.get(file, []))
                self._window.server.text_document_publish_diagnostics(params)
        self._published = dict(now)


def rows(comment: Comment) -> range:
    """Its lines, from 0. One on the whole file stands on the first."""
    return range(max(comment["start"] - 1, 0), max(comment["end"], 1))


def _diagnostic(agent: str, comment: Comment) -> types.Diagnostic:
    author = "You" if comment["from"] == "cli" else comment["from"]
    aside = " (its lines have changed)" if comment["outdated"] else ""
    lines = rows(comment)
    return types.Diagnostic(
        types.Range(types.Position(lines.start, 0), types.Position(lines.stop, 0)),
        printable(f"{author}, to {agent}{aside}: {comment['text']}"),
        severity=types.DiagnosticSeverity.Information,
        source=SOURCE,
    )
