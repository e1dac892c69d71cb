"""`sage merge -p`: choosing among an agent's hunks at a terminal."""

import sys

from sage_cli import show
from sage_cli.command import Invocation
from sage_core.base.errors import UsageError
from sage_core.base.json import Json
from sage_core.base.text import printable
from sage_core.history.render import paint

_STYLES = {"+": "32", "-": "31", "@": "36"}
_QUESTION = "Merge this hunk? [y]es, [n]o, [a]ll of this file, [d]one with this file, [q]uit "


def choose_hunks(cli: Invocation) -> Json:
    """The arguments that merge the chosen hunks, and only as they were shown."""
    if not sys.stdin.isatty() or cli.options.only:
        raise UsageError("-p asks at a terminal, in place of --only", hint="use one or the other")
    diff = cli.call("diff", agent=cli.options.agent, all=True, stat=True, hunks=True)
    chosen: list[str] = []
    whole_files: dict[str, str] = {}
    for number, hunk in enumerate(diff["hunks"], 1):
        answer = whole_files.get(hunk["path"]) or _ask(hunk, f"{number}/{len(diff['hunks'])}")
        if answer == "q":
            break
        if answer in "ad":
            whole_files[hunk["path"]] = answer
        if answer in "ya":
            chosen.append(hunk["id"])
    return {"only": chosen, "expect": cli.options.expect or diff["id"]}


def _ask(hunk: Json, count: str) -> str:
    colour = show.coloured(sys.stderr)
    print(paint(printable(f"\n{hunk['path']}"), "1" if colour else None), file=sys.stderr)
    for line in printable(hunk["patch"]).removesuffix("\n").split("\n"):
        print(paint(line, _STYLES.get(line[:1]) if colour else None), file=sys.stderr)
    while True:
        print(f"({count}) {_QUESTION}", end="", file=sys.stderr, flush=True)
        answer = (sys.stdin.readline() or "q").strip().lower()[:1]
        if answer and answer in "ynadq":
            return answer
