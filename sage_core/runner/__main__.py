"""`python -m sage_core.runner HOME LINE`: the launcher, which forks a keeper and a runner for
each agent that is named on the socket LINE, and leaves when the door hangs up.

The keeper outlives its runner just long enough to end the runner's processes. It holds
`run/keeper` until then, and the next runner waits for that.

macOS's own libraries, which look up proxies and host names, may crash in a process that was forked.
So there a runner starts afresh, as `python -m sage_core.runner HOME NAME LOCK KEEPER`.

With `HOME LOCK CHECKOUT` it is the lander instead, which advances that checkout's merge queue.
With `HOME LOCK +flow NAME` it advances that flow.
With `HOME LOCK hooks` it runs the user's hooks.
"""

import fcntl
import gc
import logging
import os
import signal
import socket
import sys
from pathlib import Path

import anyio

from sage_core.base import release
from sage_core.process import reaper
from sage_core.runner.loop import serve
from sage_core.store import supervisor
from sage_core.store.home import AgentDir, Home
from sage_core.store.launcher import NAME_BYTES
from sage_core.store.sessions import SESSION
from sage_core.store.task import CURRENT


def main(arguments: list[str]) -> None:
    reaper.restore_signals()
    release.pin()
    home = Home(Path(arguments[0]))
    home.lend_path()
    _log_to_stderr()
    match arguments[1:]:
        case [line]:
            _launch(home, socket.socket(fileno=int(line)))
        case [lock, "hooks"]:
            from sage_core.runner import hooks

            os.set_inheritable(int(lock), False)
            hooks.run_owed(home, int(lock))
        case [lock, checkout]:
            from sage_core.api.landing import lander

            os.set_inheritable(int(lock), False)
            lander.advance(home, checkout, int(lock))
        case [lock, "+flow", name]:
            from sage_core.api.flows import advancer

            os.set_inheritable(int(lock), False)
            advancer.advance(home, name, int(lock))
        case [name, lock, keeper]:
            os.set_inheritable(int(lock), False)
            serve(AgentDir(home, name), int(lock), int(keeper))


def _launch(home: Home, line: socket.socket) -> None:
    anyio.run(anyio.sleep, 0)  # which imports the event loop, once for all
    gc.freeze()  # so that collections leave the shared pages alone
    while (order := socket.recv_fds(line, NAME_BYTES, 2))[0]:
        name, (lock, log) = order[0].decode().strip(), order[1]
        if not os.fork():
            line.close()
            os.setsid()
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.close(log)
            _keep(AgentDir(home, name), lock)
            return
        os.close(lock)
        os.close(log)


def _log_to_stderr() -> None:
    """A runner's stderr is `logs/<name>.log`."""
    logging.basicConfig(format="[%(asctime)s] %(message)s", datefmt="%F %T")
    logging.getLogger("sage_core").setLevel(logging.INFO)
    logging.raiseExceptions = False  # a full disk


def _keep(folder: AgentDir, lock: int) -> None:
    os.set_inheritable(lock, False)
    os.ftruncate(lock, 0)
    keeping = os.open(folder / "run/keeper", os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(keeping, fcntl.LOCK_EX)
    keeper = os.getpid()

    def become_keeper() -> None:
        os.close(lock)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)

    is_keeper = reaper.keep(become_keeper)
    os.close(keeping)
    if is_keeper:
        if folder.has(CURRENT) or folder.has(SESSION):
            supervisor.reconcile(folder)
    elif os.uname().sysname == "Darwin":
        os.set_inheritable(lock, True)
        arguments = map(str, (folder.home.path, folder.name, lock, keeper))
        os.execv(sys.executable, [sys.executable, "-P", "-m", reaper.RUNNER, *arguments])
    else:
        serve(folder, lock, keeper)


if __name__ == "__main__":
    main(sys.argv[1:])
