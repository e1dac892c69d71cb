"""The editor at the other end: which agents it reaches, and what it can show."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import anyio
from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from sage_core.api import lookups
from sage_core.api.client import Client
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_lsp.wording import for_editor

Part = Literal["approvals", "progress", "documents", "review"]
"""What the server shows through standard LSP, unless a plugin takes it over."""


class Window:
    def __init__(self, server: LanguageServer, client: Client) -> None:
        self.server = server
        self.client = client
        self.caller = client.caller
        self._repositories: dict[Path, str | None] = {}
        self._options: Json = {}

    async def initialize(self, params: types.InitializeParams) -> None:
        if isinstance(params.initialization_options, dict):
            self._options = params.initialization_options
        await self.rescope()

    async def rescope(self) -> None:
        """Hold the caller to the workspace folders. Any of them may become a repository."""
        workspace = self.server.workspace
        uris = [each.uri for each in workspace.folders.values()] or [workspace.root_uri or ""]
        folders = [Path(path).resolve() for path in map(to_fs_path, uris) if path]
        # The folders hold at once, for the requests that come while git is being asked.
        self._hold_to(
            {each: self._repositories.get(each) for each in folders or [self.caller.folder]}
        )
        for folder in self._repositories:
            repository = await anyio.to_thread.run_sync(lookups.repository_of, folder)
            if folder in self._repositories:
                self._hold_to(self._repositories | {folder: repository})

    def _hold_to(self, found: dict[Path, str | None]) -> None:
        self._repositories = found
        self.caller.folder = next(iter(found))
        self.caller.projects = [*map(str, found), *filter(None, found.values())]

    def place_of(self, file: str) -> tuple[str, str | None]:
        """The innermost workspace folder that holds a file, else the first, and its repository."""
        around = (each for each in Path(file).resolve().parents if each in self._repositories)
        folder = next(around, self.caller.folder)
        return str(folder), self._repositories.get(folder)

    def wants(self, part: Part) -> bool:
        if part == "review" and part not in self._options:  # whoever draws diffs has a review
            return self.wants("documents")
        return self._options.get(part) is not False

    def shows_documents(self) -> bool:
        """Helix can but does not announce it, so there the user's option vouches for it."""
        vouched = self._options.get("documents") is True
        return vouched or bool(self.capability("window.show_document.support"))

    def capability(self, path: str) -> Any:
        """What the editor announced at a dotted path, or None."""
        found: object = self.server.client_capabilities
        for name in path.split("."):
            found = getattr(found, name, None)
        return found

    def notify(self, method: str, params: Mapping[str, object]) -> None:
        self.server.protocol.notify(method, params)

    def say(self, text: str, kind: types.MessageType = types.MessageType.Info) -> None:
        self.server.window_show_message(types.ShowMessageParams(kind, text))

    async def call(self, verb: str, /, **arguments: object) -> Json:
        return await self.client.call_async(verb, **arguments)

    async def attempt(self, verb: str, **arguments: object) -> None:
        """Run a verb for which there is no request to answer with an error."""
        try:
            await self.call(verb, **arguments)
        except SageError as error:
            self.say(error.worded(for_editor), types.MessageType.Error)


def command(title: str, verb: str, shared: Json | None = None, /, **own: object) -> types.Command:
    """A verb and its arguments, for a person to choose."""
    return types.Command(title, f"sage.{verb}", arguments=[{**(shared or {}), **own}])
