"""Run the tool calls among the events on stdin, and print their results.

The exit status is 1 if there was a result, so that `until ll-dispatch` goes round again, else 0.
"""

import os
import sys
from argparse import ArgumentParser
from collections.abc import Awaitable, Callable
from pathlib import Path

import anyio

from sage_cli.filters.shell import Parser, read_events, well_behaved, write_json
from sage_core import files
from sage_core.events import Json
from sage_core.model.toolbox import Toolbox
from sage_core.model.tools import FETCH, Workplace
from sage_core.permissions import LEVELS, Rights
from sage_core.runtime import Request
from sage_core.text import preview


def add_permission_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--permissions", choices=LEVELS, default="edit", help="what tools may do (default: edit)"
    )
    parser.add_argument(
        "--allow", action="append", default=[], metavar="WORDS", help="a command that may run"
    )


async def _refuse(request: Request) -> bool:
    denied = preview(request.command)
    print(f"warning: denied `{denied}`; see --allow and --permissions", file=sys.stderr)
    return False


def toolbox(rights: Rights, confirm: Callable[[Request], Awaitable[bool]] = _refuse) -> Toolbox:
    """The tools, for the current folder. `confirm` settles what the rights leave open."""
    workdir = Path.cwd()

    async def ask(request: Request) -> bool:
        if request.kind in ("read", "other"):  # llayer's three tools never ask
            return True
        verdict = rights.decide(request.kind, request.command, request.paths, workdir)
        return await confirm(request) if verdict is None else verdict

    folder = Path(os.environ.get("SAGE_HOME") or "~/.sage").expanduser() / "tools"
    scripts = {file.name: files.read_text(file) for file in folder.glob("*.sh")}
    return Toolbox(Workplace(workdir, os.environ, rights.level, ask), scripts, [FETCH])


@well_behaved()
def main() -> None:
    parser = Parser("ll-dispatch", __doc__)
    add_permission_flags(parser)
    flags = parser.parse_args()
    tools = toolbox(Rights(flags.permissions, flags.allow))
    calls = [event["payload"] for event in read_events() if event["type"] == "tool_call"]
    sys.exit(anyio.run(_dispatch, tools, calls))


async def _dispatch(tools: Toolbox, calls: list[Json]) -> int:
    status = 0
    for call in calls:
        if (name := str(call.get("name"))) in tools:
            write_json(await tools.run(call))
            status = 1
        else:
            print(f"Unknown tool: {preview(name)}", file=sys.stderr)
    return status
