"""The `sage.*` commands: every verb, and four that only an editor needs."""

import os
import shutil
from contextlib import suppress
from functools import partial
from typing import Annotated

import anyio
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from sage_core.api import dispatch
from sage_core.api.arguments import AgentName
from sage_core.api.verb import Right, Verb
from sage_core.base.errors import SageError, UsageError, explain
from sage_core.base.json import Json
from sage_core.execution import environment, registry
from sage_core.git import repo
from sage_core.store import wakeups
from sage_lsp.board import Board
from sage_lsp.documents import Documents
from sage_lsp.feeds import TAIL, Feed, Feeds, Format
from sage_lsp.source import Source
from sage_lsp.window import Window

_OWN = ("subscribe", "unsubscribe", "open", "runtimes")
NAMES = [f"sage.{name}" for name in (*dispatch.names(), *_OWN)]


class Refusal(JsonRpcException):
    """A `SageError` on its way to the editor."""


class Commands:
    def __init__(self, window: Window, board: Board, feeds: Feeds) -> None:
        self._window = window
        self._board = board
        self._feeds = feeds
        self._documents = Documents(window, feeds)

    async def execute(self, params: types.ExecuteCommandParams) -> Json:
        try:
            arguments, *others = params.arguments or [{}]
            if params.command not in NAMES:
                raise UsageError(f"there is no command {params.command}; use {', '.join(NAMES)}")
            if others or not isinstance(arguments, dict):
                raise UsageError(f"{params.command} takes one argument, a JSON object")
            return await self._run(params.command.removeprefix("sage."), arguments)
        except UsageError as error:
            raise Refusal(str(error), types.ErrorCodes.InvalidParams) from None
        except (SageError, OSError) as error:
            raise Refusal(explain(error), types.LSPErrorCodes.RequestFailed) from None

    async def _run(self, name: str, arguments: Json) -> Json:
        window = self._window
        if name == "unsubscribe":  # not checked against the store, for the agent may be gone
            return self._unsubscribe(arguments.get("agent"))
        if name in _OWN:
            verb = Verb(getattr(self, name), ["agent"], Right.SEE)
            return dict(await verb.function(**dispatch.admitted(window.caller, verb, arguments)))
        if name in ("create", "race", "status"):
            await anyio.to_thread.run_sync(window.rescope)
        if name == "create" and not arguments.get("workdir"):
            arguments["workdir"] = str(window.caller.folder)
        if name in ("create", "send") and isinstance(arguments.get("from_comment"), dict):
            reference = arguments.pop("from_comment")
            document = window.server.workspace.get_text_document(str(reference.get("uri")))
            arguments |= Source(document).task_of(reference)
        opening = name in ("create", "send") and arguments.pop("open", False)
        answer = await dispatch.call_async(window.caller, name, arguments)
        if name in ("create", "fork"):  # whoever hears of an agent can count on its being listed
            await self._board.refresh({answer["name"]})
        if opening:
            await self.open(agent=answer["name" if name == "create" else "agent"])
        if name == "merge" and window.wants("documents"):  # with no plugin, a result goes unseen
            listed = repo.listed(answer["conflicts"] or answer["files"])
            window.say(f"{answer['status'].capitalize()}: {listed or 'nothing to merge'}")
        return answer

    async def subscribe(
        self,
        *,
        agent: Annotated[str | None, "Whose history. Without it, the list of agents."] = None,
        cursor: Annotated[str | None, "Where to go on from."] = None,
        format: Annotated[Format, "What a batch carries."] = "events",  # noqa: A002
        limit: Annotated[int, "The most events in a batch."] = TAIL,
    ) -> Json:
        window = self._window
        if agent:
            deliver = partial(window.notify, "sage/events")
            self._feeds.add("editor", Feed(window.caller, agent, deliver, format, cursor, limit))
            wakeups.notify(
                window.caller.home.folder(agent), "events"
            )  # for the batches after that one
        else:
            await self._board.subscribe()
        return {}

    def _unsubscribe(self, agent: object) -> Json:
        if agent:
            self._feeds.drop("editor", str(agent))
        else:
            self._board.subscribed = False
        return {}

    async def open(
        self, *, agent: AgentName, diff: Annotated[bool, "Its changes, not its words."] = False
    ) -> Json:
        if not self._window.wants("documents"):
            self._window.notify("sage/open", {"agent": agent, "diff": diff})
        elif diff:
            await self._documents.diff(agent)
        else:
            await self._documents.transcript(agent)
        return {}

    async def runtimes(
        self, *, workdir: Annotated[str, "Where the agent would work."] = "."
    ) -> Json:
        caller = self._window.caller

        def survey() -> Json:
            home, config, listed = caller.home, caller.home.config(), []
            path = environment.search_path(config)
            for name in registry.names(home, config):
                with suppress(SageError):  # a broken drop-in is for `sage doctor` to explain
                    program = registry.load(name, home, config).capabilities.program
                    found = not program or shutil.which(program, path=path)
                    listed.append({"name": name, "installed": bool(found)})
            checkout = repo.find(caller.folder / os.path.expanduser(workdir))
            return {
                "runtimes": listed,
                "default": registry.default(home, config),
                "repository": checkout and str(checkout.root),
            }

        return await anyio.to_thread.run_sync(survey)
