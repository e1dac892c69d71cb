"""The process in which a worker performs one turn, under a keeper, as a runner would.

It ends when its socket closes: the turn is over, or the runner or the worker has been lost.
"""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import anyio

from sage_core.base import locks
from sage_core.base.json import Json
from sage_core.cluster.rpc import Peer
from sage_core.cluster.sync import mirror
from sage_core.execution import registry, setup
from sage_core.execution.executor import Assignment, Location
from sage_core.execution.local import LocalExecutor
from sage_core.process import reaper, scratch
from sage_core.protocol.events import Event
from sage_core.runtime import Answer, Request
from sage_core.store.home import AgentDir, Home
from sage_core.store.settings import Settings


def main(link: socket.socket, store: Path, agent: str) -> None:
    os.setsid()  # Ctrl-C is for the worker, which then hangs up
    reaper.restore_signals()
    home, keeper, mark = Home(store), os.getpid(), os.urandom(12).hex()
    folder = mirror.folder_of(home, agent)
    folder.mkdir(parents=True, exist_ok=True)
    locks.acquire(folder / "lock")  # the keeper's copy makes the next turn wait for a clean end
    if reaper.keep():
        scratch.sweep(mark)
    else:
        with open(folder / "log", "wb") as stderr, open(folder / "log", "rb") as log:
            os.dup2(stderr.fileno(), 2)
            anyio.run(Host(link, home, folder, keeper, mark, log).serve)


class Host:
    """What the runner can ask of it, and the turn's channel back to the runner."""

    _mirror: mirror.Mirror

    def __init__(
        self, link: socket.socket, home: Home, folder: Path, keeper: int, mark: str, log: BinaryIO
    ) -> None:
        self._link = link
        self._log = log
        self._home = home
        self._folder = folder
        self._keeper = keeper
        self._mark = mark
        self._peer = Peer(self._send, "the runner was lost")
        self._running, self._using_git = anyio.Lock(), anyio.Lock()
        self._root_at_origin = ""

    async def serve(self) -> None:
        functions: dict[str, Callable[..., Any]] = {
            "open": self._open,
            "check_out": partial(self._git, mirror.Mirror.check_out),
            "update": partial(self._git, mirror.Mirror.update),
            "perform": self._perform,
            "settle": self._settle,
            "report": self._report,
        }
        await self._peer.serve(self._receive, functions)

    def emit(self, event: Event) -> None:
        self._peer.tell("emit", event)

    async def ask(self, request: Request) -> bool:
        return bool(await self._peer.call("ask", self._for_origin(request)))

    async def request(self, request: Request) -> Answer:
        return Answer(**await self._peer.call("request", self._for_origin(request)))

    async def call(self, verb: str, arguments: Json) -> Json:
        if isinstance(workdir := arguments.get("workdir"), str):
            arguments = arguments | {"workdir": self._at_origin(workdir)}
        return dict(await self._peer.call("call", verb, arguments))

    async def next_steer(self) -> str:
        return str(await self._peer.call("next_steer"))

    def steer_heard(self, text: str) -> None:
        self._peer.tell("steer_heard", text)

    async def _open(self, origin: Json, root: str) -> object:
        self._mirror, self._root_at_origin = mirror.Mirror(self._home, self._folder, origin), root
        return await self._git(mirror.Mirror.open)

    async def _perform(self, given: Json) -> None:
        assignment = Assignment(**given)._replace(settings=Settings(*given["settings"]))
        config = self._home.config()
        # The turn's `sage` gets an empty store, for other users' agents may have the same name.
        home = Home.open(self._folder / "home")
        own = AgentDir(home, assignment.agent)
        (own / "run").mkdir(parents=True, exist_ok=True)
        location = Location(home, config, self._mirror.workdir, own / "state", self._mark)
        async with self._running, anyio.create_task_group() as tasks:
            executor = LocalExecutor(own, self._keeper, tasks, reaping=self._using_git)
            try:
                runtime = registry.load(assignment.settings.runtime, self._home, config)
                if assignment.settings.worktree and not (self._folder / "set-up").exists():
                    await setup.set_up_worktree(assignment.settings, location)
                    (self._folder / "set-up").touch()
                await executor.run_turn(runtime, assignment, location, self)
            finally:
                await executor.close(self._mark)

    async def _settle(self) -> None:
        """Wait until the turn and all its processes have ended."""
        async with self._running:
            pass

    async def _report(self, since: str) -> object:
        return *await self._git(mirror.Mirror.changes_since, since), self._log.read()

    async def _git(self, method: Callable[..., Any], *arguments: object) -> Any:
        async with self._using_git:
            return await anyio.to_thread.run_sync(method, self._mirror, *arguments)

    def _for_origin(self, request: Request) -> Json:
        return vars(request) | {"paths": [self._at_origin(path) for path in request.paths]}

    def _at_origin(self, path: str) -> str:
        """The same file on the user's machine, or `//WORKER/PATH` for one that is only here."""
        real = Path(os.path.realpath(self._mirror.workdir / os.path.expanduser(path)))
        if real.is_relative_to(self._mirror.root):
            return str(self._root_at_origin / real.relative_to(self._mirror.root))
        return f"//{os.uname().nodename}{real}"

    def _send(self, data: bytes) -> None:
        """This blocks while the runner is behind, so that a flood of events fills no memory."""
        with suppress(ConnectionError):
            self._link.sendall(data)

    async def _receive(self) -> bytes:
        await anyio.wait_readable(self._link)
        with suppress(ConnectionError):
            return self._link.recv(1 << 20)
        return b""
