"""Around a command that moves an agent's work: unsaved buffers before it, its outcome after."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

import anyio
from lsprotocol import types

from sage_core.api.verbs.diff import diff
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.base.text import counted, preview, printable
from sage_lsp.board import Board
from sage_lsp.source import Source
from sage_lsp.window import Window, command

_ON_FILES = ("merge", "discard", "sync", "land", "pr")


class Decisions:
    def __init__(self, window: Window, board: Board) -> None:
        self._window = window
        self._board = board
        self.edited: set[str] = set()
        """The open documents that have changed since they were last saved."""
        self._undo: types.Command | None = None

    async def refuse_unsaved(self, verb: str, arguments: Json) -> None:
        """sage reads and writes the disk, and would pass over what is only in a buffer."""
        if not (verb in _ON_FILES or arguments.get("send") or arguments.get("files")):
            return
        unsaved = await anyio.to_thread.run_sync(self._unsaved, [*self.edited])
        named = [arguments.get("agent"), *(arguments.get("agents") or ())]
        for agent in [a for a in self._board.agents.values() if unsaved and a["name"] in named]:
            if not (project := agent["project"]):
                continue
            client = self._window.client
            changes = await client.call_async(diff, agent=agent["name"], all=True, stat=True)
            touched = {Path(project, each["path"]) for each in changes["files"]}
            for file in unsaved:
                if file in touched or (agent["worktree"] and file.is_relative_to(changes["root"])):
                    problem = f"{file.name} has edits that are not saved"
                    raise SageError(problem, code="conflict", hint="save it, and try again")

    def report(self, verb: str, arguments: Json, answer: Json) -> None:
        """An editor drops a command's result, so it is told in a message."""
        if arguments.get("dry_run"):
            return
        if news := _outcome(verb, arguments, answer):
            self._window.say(printable("; ".join([news, *answer.get("warnings", ())])))
        if verb in ("merge", "discard") and answer["files"] and not answer.get("conflicts"):
            agent = answer["agent"]
            undo = command(
                f"Undo the last {verb} of {agent}'s changes", verb, agent=agent, undo=True
            )
            self._undo = None if arguments.get("undo") or answer.get("commit") else undo

    def ways_back(self) -> Iterator[types.Command]:
        if self._undo:
            yield self._undo

    def _unsaved(self, uris: list[str]) -> list[Path]:
        """A buffer that was only reloaded, or undone, has changed too."""
        documents = self._window.server.workspace.text_documents
        sources = (Source(document) for uri in uris if (document := documents.get(unquote(uri))))
        files = ((Path(each.path).resolve(), each) for each in sources)
        return [
            file for file, each in files if file.is_file() and not each.is_in(file.read_bytes())
        ]


def _outcome(verb: str, arguments: Json, answer: Json) -> str | None:
    match verb:
        case "merge" | "sync":
            return f"{answer['status'].capitalize()}: {_files(answer) or f'nothing to {verb}'}"
        case "discard":
            return f"{'Brought back' if arguments.get('undo') else 'Discarded'}: {_files(answer)}"
        case "land":
            parts = (
                [e["agent"], e["status"], e["reason"], *e["warnings"]] for e in answer["entries"]
            )
            return "; ".join(": ".join(filter(None, each)) for each in parts)
        case "pr":
            return f"The pull request is {answer['status']}: {answer['url']}"
        case "review" if arguments.get("by") and answer["reviewing"]:
            return f"The reviewer of {answer['agent']} needs an answer"
        case "review" if arguments.get("by"):
            return (
                f"The review of {answer['agent']} has {counted(len(answer['comments']), 'comment')}"
            )
    return None


def _files(answer: Json) -> str:
    return preview(", ".join(answer.get("conflicts") or answer["files"]), 300)
