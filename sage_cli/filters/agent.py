"""Chat with a model. The conversation is kept in .llayer_history, in the current folder."""

import asyncio
import os
import signal
import sys
import termios
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack
from pathlib import Path

import anyio

from sage_cli.filters import dispatch
from sage_cli.filters.eval import model_from
from sage_cli.filters.flags import MODEL, RIGHTS
from sage_cli.filters.shell import Parser, well_behaved
from sage_core.base.errors import SageError, explain
from sage_core.base.json import Json
from sage_core.base.text import decode, preview, printable
from sage_core.history import log, render
from sage_core.history.context import is_request, recall
from sage_core.history.messages import UNANSWERED
from sage_core.llm.loop import Loop
from sage_core.llm.providers.base import Model
from sage_core.llm.tools.toolbox import Toolbox
from sage_core.protocol import events
from sage_core.protocol.events import Event
from sage_core.protocol.permissions import Rights
from sage_core.runtime import Request

HISTORY = Path(".llayer_history")

COMMANDS = """/tools TEXT  send TEXT, and let the model use tools
/tools       list the tools
/undo        forget the last request and its answer
Ctrl-C       stop the answer
exit         leave, as do quit and Ctrl-D"""


@well_behaved()
def main(argv: list[str] | None = None) -> None:
    program = "ll-agent" if argv is None else "sage chat"
    parser = Parser(program, f"{__doc__} Type /help there for its commands.", **MODEL, **RIGHTS)
    flags = parser.parse_args(argv)
    model, rights = model_from(flags), Rights(flags.permissions, flags.allow)
    tools = dispatch.toolbox(rights, model, _confirm if os.isatty(0) else dispatch.refuse)
    answered = anyio.run(_chat, model, tools)
    if not (answered or os.isatty(0)):
        sys.exit(1)


async def _chat(model: Model, tools: Toolbox) -> bool:
    """Whether every request was answered."""
    answered = True
    async with AsyncExitStack() as session:
        await session.enter_async_context(model.opened())
        await model.check()
        for text, offered in _requests(tools):
            if not await _turn(model, text, offered):
                answered = False
                await session.aclose()  # an embedded model would go on with its answer
                await session.enter_async_context(model.opened())
    return answered


def _requests(tools: Toolbox) -> Iterator[tuple[str, Toolbox | None]]:
    """What is typed for the model, and the tools that go with it. Commands are done here."""
    for line in _lines():
        match line.strip().split(maxsplit=1):
            case ["exit" | "quit"]:
                print("Goodbye.")
                return
            case ["/help"]:
                print(COMMANDS)
            case ["/undo"]:
                _undo()
            case ["/tools"]:
                for tool in (spec["function"] for spec in tools.specs):
                    print(f"{tool['name']:<15} {preview(tool['description'], 62)}")
            case ["/tools", text]:
                yield text, tools
            case [_, *_]:
                yield line.strip(), None


class _Scribe:
    """Writes a turn to the history and to the screen, and ties up one that was cut short."""

    def __init__(self) -> None:
        self._transcript = render.Transcript(colour=os.isatty(1) and not os.getenv("NO_COLOR"))
        self._stream = sys.stdout
        self._speaking = False
        self._calls: dict[str, Json] = {}

    def emit(self, event: Event) -> None:
        kind, payload = event["type"], event["payload"]
        if kind != "progress":
            log.append(HISTORY, [event])
        if kind in ("token", "tool_call", "message_complete"):
            self._speaking = kind != "message_complete"
        if kind == "tool_call":
            self._calls[payload["id"]] = payload
        elif kind == "tool_result":
            self._calls.pop(payload["id"], None)
        stream = sys.stdout if kind == "token" else sys.stderr
        if stream != self._stream and kind != "usage":
            self._show(self._transcript.close())
            self._stream = stream
        self._show(self._transcript.feed(event))

    def finish(self) -> None:
        results = [
            events.tool_result(call_id, call["name"], UNANSWERED, failed=True)
            for call_id, call in self._calls.items()
        ]
        log.append(HISTORY, [events.message_complete()] * self._speaking + results)
        self._show(self._transcript.close())

    def _show(self, text: str) -> None:
        print(text, end="", file=self._stream, flush=True)


async def _turn(model: Model, text: str, tools: Toolbox | None) -> bool:
    context = recall(HISTORY, max_tokens=model.context_tokens, cached=False)
    context.append({"role": "user", "content": text})
    log.append(HISTORY, [events.message(text)])
    scribe = _Scribe()
    try:
        finished = await _until_interrupted(Loop(model, context, scribe.emit, tools).run)
    except SageError as error:
        scribe.emit(events.error(explain(error)))
        return False
    finally:
        scribe.finish()
    if not finished:
        if not os.isatty(0):
            raise KeyboardInterrupt
        print("\rStopped.", file=sys.stderr)
    return finished


async def _until_interrupted(work: Callable[[], Awaitable[None]]) -> bool:
    """Whether the work ended before Ctrl-C was pressed."""
    loop = asyncio.get_running_loop()
    with anyio.CancelScope() as scope:
        loop.add_signal_handler(signal.SIGINT, scope.cancel)
        try:
            await work()
        finally:
            loop.remove_signal_handler(signal.SIGINT)
    return not scope.cancelled_caught


def _lines() -> Iterator[str]:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's own cannot end a read
    if not os.isatty(0):
        yield from (decode(line) for line in sys.stdin.buffer)
        return
    _edit_lines()
    while True:
        try:
            yield input("> ")
        except KeyboardInterrupt:
            print()
        except EOFError:
            print()
            return


def _edit_lines() -> None:
    """Turn on line editing, with earlier requests under the up arrow."""
    import readline

    if "libedit" not in str(readline.__doc__):
        readline.parse_and_bind("set enable-bracketed-paste on")
    for event in filter(is_request, log.read(HISTORY, None, limit=300).events):
        readline.add_history(printable(str(event["payload"].get("text"))))


def _undo() -> None:
    request = log.cut(HISTORY, is_request)
    print(
        f"Undid: {preview(str(request['payload'].get('text')))}" if request else "Nothing to undo."
    )


async def _confirm(request: Request) -> bool:
    shown = render.asked(vars(request))
    termios.tcflush(0, termios.TCIFLUSH)  # what was typed ahead is no answer to this
    print(f"{request.tool}: {shown}\nAllow? [y/N] ", end="", file=sys.stderr, flush=True)
    await anyio.wait_readable(0)
    return os.read(0, 1024).strip().lower() in (b"y", b"yes")
