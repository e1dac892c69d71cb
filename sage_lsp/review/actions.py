"""What can be done with an agent's changes, as code actions in the files that it changed."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import anyio
from lsprotocol import types

from sage_core.api.verbs.diff import diff
from sage_core.api.verbs.runtimes import runtimes
from sage_core.base.errors import SageError
from sage_core.base.text import counted, preview
from sage_core.protocol.review import DiffView, Hunk
from sage_core.protocol.streams import LiveAgent
from sage_lsp.board import Board
from sage_lsp.review.comments import Comments, rows
from sage_lsp.review.decisions import Decisions
from sage_lsp.source import Source
from sage_lsp.window import Window, command

_MOST_AGENTS = 3
"""How many agents' changes are looked for in a file, from the one that worked last."""
_REVIEWERS = ("claude-code", "codex", "gemini")


class Actions:
    def __init__(
        self, window: Window, board: Board, comments: Comments, decisions: Decisions
    ) -> None:
        self._window = window
        self._board = board
        self._comments = comments
        self._decisions = decisions

    async def at(self, source: Source, row: int) -> list[types.CodeAction | types.Command]:
        file = Path(await anyio.Path(source.path).resolve())
        offers: list[types.CodeAction | types.Command] = []
        for agent in self._agents_near(file):
            with suppress(SageError):
                offers += await self._of(agent, file, source, row)
        return [*offers, *self._decisions.ways_back()]

    def _agents_near(self, file: Path) -> list[LiveAgent]:
        """The agent whose worktree holds a file, or else those of the checkout that does."""
        agents = [each for each in self._board.agents.values() if each["project"]]
        if owners := [a for a in agents if a["worktree"] and _is_in(file, a["workdir"])]:
            return owners[:1]
        ended = {a["name"]: a["last"]["finished_at"] for a in agents if a["last"]}
        near = [a for a in agents if a["name"] in ended and _is_in(file, a["project"])]
        return sorted(near, key=lambda agent: -ended[agent["name"]])[:_MOST_AGENTS]

    async def _of(
        self, agent: LiveAgent, file: Path, source: Source, row: int
    ) -> list[types.CodeAction | types.Command]:
        name, client = agent["name"], self._window.client
        changes = await client.call_async(diff, agent=name, all=True, stat=True, hunks=True)
        is_its_own = _is_in(file, changes["root"])
        path = file.relative_to(changes["root"] if is_its_own else agent["project"] or "/")
        hunks = [each for each in changes["hunks"] if each["path"] == str(path)]
        if not is_its_own:
            copy = command(f"Open {name}'s version", "open", agent=name, path=str(path))
            return [copy] if hunks and await anyio.Path(changes["root"], path).exists() else []
        offers = [*self._for_comments(name, file, row)]
        if not hunks:
            return [*offers]
        return [
            *await _commenting(name, source, row, file, path),
            *_for_hunks(changes, hunks, row),
            *offers,
            *_for_all(agent, changes),
            *await self._reviewers(agent),
        ]

    def _for_comments(self, agent: str, file: Path, row: int) -> Iterator[types.Command]:
        comments = self._comments.of(agent)
        for comment in (each for at, each in comments if at == file and row in rows(each)):
            title = f"Delete the comment “{preview(comment['text'], 40)}”"
            yield command(title, "comment", agent=agent, delete=comment["id"])
        if comments:
            title = f"Send {counted(len(comments), 'comment')} to {agent}"
            yield command(title, "review", agent=agent, send=True)

    async def _reviewers(self, agent: LiveAgent) -> list[types.Command]:
        name, offer = agent["name"], await self._window.client.call_async(runtimes)
        installed = {each["name"] for each in offer["runtimes"] if each["installed"]}
        return [
            command(f"Have {other} review {name}'s changes", "review", agent=name, by=other)
            for other in _REVIEWERS
            if other in installed and other != agent["runtime"]
        ]


def _for_hunks(changes: DiffView, hunks: list[Hunk], row: int) -> Iterator[types.Command]:
    agent = changes["agent"]
    parts = {f"{agent}'s change{_gist(each)}": each["id"] for each in hunks if row in _rows(each)}
    if len(hunks) > len(parts):
        parts[f"{agent}'s changes to this file"] = hunks[0]["path"]
    for what, only in parts.items():
        chosen = {"agent": agent, "only": [only], "expect": changes["id"]}
        yield command(f"Keep {what}", "merge", chosen)
        yield command(f"Discard {what}", "discard", chosen, all=True)


def _for_all(agent: LiveAgent, changes: DiffView) -> Iterator[types.Command]:
    name, files = agent["name"], counted(len(changes["files"]), "file")
    yield command(f"Show all {name}'s changes ({files})", "open", agent=name, diff=True)
    verb = "Merge" if agent["worktree"] else "Keep"
    yield command(
        f"{verb} all {name}'s changes ({files})", "merge", agent=name, expect=changes["id"]
    )
    if agent["worktree"]:
        yield command(f"Land {name}'s changes as a commit", "land", agents=[name])
        yield command(f"Push {name}'s changes and open a pull request", "pr", agent=name)
        yield command(f"Sync {name} with your checkout", "sync", agent=name)


async def _commenting(
    agent: str, source: Source, row: int, file: Path, path: Path
) -> list[types.CodeAction]:
    """An `@sage` line, taken out of the file, as a comment on the line under it."""
    written = source.comment_at(row)
    if not (written and written.agent == agent and source.stands_alone(written)):
        return []
    line = source.saved_line_under(written, await anyio.Path(file).read_bytes())
    title = f"Make this a review comment for {agent}"
    if not line:
        return [types.CodeAction(title, disabled=types.CodeActionDisabled("Save the file first"))]
    whole = types.Range(types.Position(row, 0), types.Position(row + 1, 0))
    removal = types.WorkspaceEdit({source.uri: [types.TextEdit(whole, "")]})
    keeping = command(title, "comment", agent=agent, place=f"{path}:{line}", text=written.text)
    return [types.CodeAction(title, edit=removal, command=keeping)]


def _rows(hunk: Hunk) -> range:
    """Its lines in the new file, from 0, with their context."""
    kept = [line for line in hunk["patch"].split("\n")[1:] if line.startswith((" ", "+"))]
    first = max(hunk["start"] - 1, 0)
    return range(first, first + max(len(kept), 1))


def _gist(hunk: Hunk) -> str:
    """The first line that it adds, or else removes."""
    lines = hunk["patch"].split("\n")[1:]
    telling = (line for sign in "+-" for line in lines if line[:1] == sign and line[1:].strip())
    return next((f" ({line[0]}{preview(line[1:], 40)})" for line in telling), "")


def _is_in(file: Path, folder: str | None) -> bool:
    return bool(folder) and file.is_relative_to(folder or "")
