"""`sage run`: one task in the foreground, streamed, with approvals asked at the terminal."""

import os
import select
import signal
import sys
from pathlib import Path

from sage_cli import show, values
from sage_cli.command import Invocation
from sage_cli.follow import follow
from sage_core.api import views
from sage_core.base.errors import SageError, UsageError
from sage_core.base.json import Json
from sage_core.base.text import printable
from sage_core.history import log
from sage_core.history.render import Transcript, asked
from sage_core.protocol.events import Event
from sage_core.protocol.tasks import FINAL
from sage_core.store.task import Task

_FOR_THE_TASK = ("text", "verify", "retries", "after", "timeout", "key", "attachments")
_ANSWERS = {"y": {}, "a": {"always": True}, "n": {"allow": False}}


def run_task(cli: Invocation) -> int:
    options = cli.options
    text = values.text(options.text, cli.caller.home)
    workdir = Path(os.path.expanduser(options.workdir or cli.caller.folder)).resolve()
    name, cursor = _last_agent(cli, workdir) if options.resume else (None, log.START)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if name:
        task_options = {key: getattr(options, key) for key in _FOR_THE_TASK}
        task_id = cli.call("send", agent=name, **task_options | {"text": text})["id"]
    else:
        agent = cli.call_verb(text=text, workdir=str(workdir))
        name, task_id = agent["name"], agent["task"]
        show.note(f"{name}: {agent['runtime']}, with {agent['permissions']} permissions")
    task = Task(cli.caller.home.folder(name), task_id)
    watcher, interrupted = _Watcher(cli, task), False
    try:
        follow(cli, {name: cursor}, watcher.show, until=watcher.has_ended)
    except KeyboardInterrupt:
        interrupted = True
        cli.call("cancel", task=task_id)
    except BrokenPipeError:
        show.note(f"the output was closed, and {task_id} goes on; `sage cancel {task_id}` ends it")
        raise
    watcher.close()
    view = cli.call("result", task=task_id) | {
        "files": cli.call("peek", agent=name, limit=0)["files"]
    }
    cli.printed_json(view)
    code = show.outcome(view)
    show.changed(view["files"])
    return 130 if interrupted else code


def _last_agent(cli: Invocation, workdir: Path) -> tuple[str, str]:
    """The agent that last worked in a folder, and where its history ends."""
    for argument in cli.command.arguments:
        if getattr(cli.options, argument.name) and argument.name not in (*_FOR_THE_TASK, "workdir"):
            raise UsageError(f"--continue keeps the agent as it is; leave out --{argument.name}")
    here = []
    for folder in cli.caller.home.folders():
        source = (folder.setting("worktree") or {}).get("source") or folder.setting("workdir")
        if (
            source == str(workdir)
            and folder.parent() == cli.caller.agent
            and folder.history.exists()
        ):
            here.append(folder)
    if not here:
        raise SageError(f"no agent has worked in {workdir} yet; leave out --continue")
    last = max(here, key=lambda folder: folder.history.stat().st_mtime)
    return last.name, log.end(last.history)


class _Watcher:
    """The model's answer goes to stdout, and what it does on the way to stderr."""

    def __init__(self, cli: Invocation, task: Task) -> None:
        self._cli = cli
        self._task = task
        self._answer = Transcript()
        self._asides = Transcript(colour=show.coloured(sys.stderr))
        self._asked: set[str] = set()
        self._waiting: list[Json] = []

    def show(self, _agent: str, event: Event) -> None:
        kind = event["type"]
        unanswered = kind == "approval" and not event["payload"].get("answer")
        if event.get("task") != self._task.id or kind in ("message", "task") or unanswered:
            return
        if kind in ("token", "message_complete"):
            self._write_aside(self._asides.close())
            if not self._cli.options.json:
                sys.stdout.write(self._answer.feed(event))
        elif aside := self._asides.feed(event):
            self._write_aside(aside)

    def has_ended(self) -> bool:
        for request in self._waiting:  # found a round ago, so all that led to it has been shown
            self._ask(request)
        self._waiting = [each for each in self._requests() if each["id"] not in self._asked]
        return views.status(self._task) in FINAL

    def close(self) -> None:
        self._write_aside(self._asides.close(), always=True)

    def _write_aside(self, text: str, *, always: bool = False) -> None:
        if text or always:
            print(self._answer.close(), end="", flush=True)
            print(text, end="", file=sys.stderr, flush=True)

    def _requests(self) -> list[Json]:
        agents = self._cli.call("status", agent=self._task.folder.name)["agents"]
        return [request for agent in agents for request in agent["requests"]]

    def _ask(self, request: Json) -> None:
        self._asked.add(request["id"])
        self.close()
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            show.request(request)
            return
        question = f"{request['agent']} asks: {asked(request)}\nAllow? [y]es, [n]o, [a]lways "
        self._write_aside(printable(question))
        while request in self._requests():  # another door may answer first
            if select.select([sys.stdin], [], [], 0.5)[0]:
                answer = _ANSWERS.get(sys.stdin.readline().strip().lower()[:1], _ANSWERS["n"])
                try:
                    self._cli.call("approve", request=request["id"], **answer)
                except SageError as error:
                    self._write_aside(f"{error}\nAllow? [y]es, [n]o ")
