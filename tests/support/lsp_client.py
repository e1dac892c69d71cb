"""pytest-lsp's client on the installed `sage-lsp`, for tests that have no event loop."""

import asyncio
from collections import defaultdict
from contextlib import contextmanager
from functools import partial

import pytest_lsp
from anyio.from_thread import start_blocking_portal
from lsprotocol import types
from pygls.protocol.json_rpc import JsonRPCNotification

from tests.support.sage import until

PLUGIN = {"approvals": False, "progress": False, "documents": False}


class Editor:
    def __init__(self, portal):
        self.client = pytest_lsp.make_test_lsp_client()
        self.heard = defaultdict(list)
        """The parameters of each of sage's own notifications, by method."""
        self.questions = []
        """Each `showMessageRequest`, with the future that answers it."""
        self.refreshes = 0
        self._portal = portal
        # pygls would make tuples of our objects, and would take a code action for a command.
        for kind in JsonRPCNotification, types.CodeActionResponse:
            self.client.protocol._converter.register_structure_hook(kind, lambda raw, k: k(**raw))
        for method in ("sage/agents", "sage/events", "sage/open"):
            self.on(method, self.heard[method].append)
        self.on(types.WORKSPACE_CODE_LENS_REFRESH, self._refresh)

        @self.client.feature(types.WINDOW_SHOW_MESSAGE_REQUEST)
        async def question(params):
            self.questions.append((params, answer := asyncio.Future()))
            return await answer

    def on(self, method, handler):
        self.client.protocol.fm.features[method] = lambda params: handler(params)

    def _refresh(self, _):
        self.refreshes += 1

    def request(self, method, params):
        async def ask():
            return await self.client.protocol.send_request_async(method, params)

        return self._portal.call(ask)

    def notify(self, method, params):
        self._portal.call(self.client.protocol.notify, method, params)

    def __call__(self, verb, **arguments):
        return self.run(types.Command("", f"sage.{verb}", arguments=[arguments]))

    def run(self, command):
        params = types.ExecuteCommandParams(command.command, command.arguments)
        return self.request(types.WORKSPACE_EXECUTE_COMMAND, params)

    def answer(self, question, title):
        self._portal.call(question[1].set_result, title and types.MessageActionItem(title))

    def open(self, path, text):
        item = types.TextDocumentItem(path.as_uri(), "python", 1, text)
        self.notify(types.TEXT_DOCUMENT_DID_OPEN, types.DidOpenTextDocumentParams(item))
        return types.TextDocumentIdentifier(item.uri)

    def agents(self):
        """The agents as last announced, by name."""
        return {
            each["name"]: each for each in until(lambda: self.heard["sage/agents"])[-1]["agents"]
        }

    def drawn(self, agent, form="markdown"):
        """What a panel that obeys the batches holds."""
        panel = []
        for batch in [each for each in self.heard["sage/events"] if each["agent"] == agent]:
            panel = [*([] if batch["reset"] else panel), *batch[form]]
        return "".join(panel) if form == "markdown" else panel

    def messages(self):
        return [each.message for each in self.client.messages]

    async def leave(self):
        for _, answer in self.questions:
            answer.cancel()
        if alive := self.client._server.returncode is None:
            await self.client.shutdown_session()
        await self.client.stop()
        assert not alive or self.client._server.returncode == 0

    def kill(self):
        self._portal.call(self.client._server.kill)
        until(lambda: self.client._server.returncode)


@contextmanager
def editor(sage, folder=None, options=None, capabilities=None):
    """A window on a folder. By default it announces what Neovim does, and has no plugin."""
    folder = folder or sage.cwd
    params = types.InitializeParams(
        capabilities or pytest_lsp.client_capabilities("neovim@0.11"),
        workspace_folders=[types.WorkspaceFolder(folder.as_uri(), folder.name)],
        initialization_options=options,
    )
    with start_blocking_portal() as portal:
        window = Editor(portal)
        client = window.client
        program = str(sage.programs / "sage-lsp")
        portal.call(partial(client.start_io, program, env=sage.env, cwd=sage.root))
        try:
            window.server = portal.call(client.initialize_session, params)
            yield window
        finally:
            portal.call(window.leave)
