"""Transcripts, diffs and the report as files, for an editor with no plugin to draw them."""

from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from sage_core.base import files
from sage_core.base.json import Json
from sage_core.protocol.report import Report
from sage_lsp.feeds import Feed, Feeds
from sage_lsp.window import Window
from sage_lsp.wording import next_step


class Documents:
    def __init__(self, window: Window, feeds: Feeds) -> None:
        self._window = window
        self._feeds = feeds

    async def transcript(self, agent: str) -> None:
        """Show a transcript. Its file goes on growing, for editors that reload."""
        path = Path(self._folder.name, f"{agent}.md")

        def write(batch: Json) -> None:
            with path.open("w" if batch["reset"] else "a", encoding="utf-8") as file:
                if batch["earlier"]:
                    file.write(f"*The start is left out: `sage peek {agent} -n N` has it.*\n\n")
                file.write(batch["markdown"])

        await self._feeds.add(
            "file", Feed(self._window.client, agent, write, "markdown", limit=1000)
        )
        await self._show(path)

    async def diff(self, agent: str) -> None:
        if not (patch := (await self._window.call("diff", agent=agent))["patch"]):
            self._window.say(f"{agent} has no changes to review")
            return
        files.write(path := Path(self._folder.name, f"{agent}.diff"), patch)
        await self._show(path)

    async def file(self, agent: str, path: str) -> None:
        changes = await self._window.call("diff", agent=agent, all=True, path=path, stat=True)
        await self._show(Path(changes["root"], path))

    async def report(self, report: Report) -> None:
        """As plain text, since Markdown would fetch any image that a model names."""
        width = max((len(each["name"]) for each in report["items"]), default=0)
        lines = []
        for item in report["items"]:
            lines.append(f"{item['name']:<{width}}  {item['text']}")
            if step := next_step(item):
                lines.append(f"{'':<{width}}  → {step}")
        lines.append(report["summary"] or ("" if lines else "Nothing has happened."))
        files.write(path := Path(self._folder.name, "report.txt"), "\n".join(lines) + "\n")
        await self._show(path)

    @cached_property
    def _folder(self) -> TemporaryDirectory[str]:
        """This server's own, so that two windows never write to one file."""
        return TemporaryDirectory(prefix="editor-", dir=self._window.client.store / "run")

    async def _show(self, path: Path) -> None:
        window, params = self._window, types.ShowDocumentParams(path.as_uri(), take_focus=True)
        try:
            able = window.shows_documents()
            shown = able and (await window.server.window_show_document_async(params)).success
        except JsonRpcException:
            shown = False
        if not shown:
            window.say(f"Open {path}")
