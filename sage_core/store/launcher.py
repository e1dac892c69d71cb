"""The door's end of the line to a launcher, the process that forks runners.

Nearly all that a new runner costs is Python's imports. So the line to a launcher stays open for
a moment, and the runners that are wanted meanwhile share the one import.
"""

import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from sage_core.process import reaper
from sage_core.store.home import AgentDir, Home

NAME_BYTES = 64
_LINGER = 2.0

_lines: dict[tuple[object, ...], socket.socket] = {}
_speaking = threading.Lock()


def launch(folder: AgentDir, lock: int) -> None:
    """Start the agent's runner, in this process's environment, and hand it its lock."""
    env = _environment()
    key = (folder.home.path, *env.items())
    folder.log.parent.mkdir(exist_ok=True)
    with _speaking, open(folder.log, "ab") as log:
        order = [folder.name.encode().ljust(NAME_BYTES)], [lock, log.fileno()]
        with suppress(KeyError, OSError):  # there is no launcher, or it was killed
            socket.send_fds(_lines[key], *order)
            return
        _lines[key] = _open(folder.home.path, env, log.fileno())
        timer = threading.Timer(_LINGER, _hang_up, [key, _lines[key]])
        timer.daemon = True
        timer.start()
        socket.send_fds(_lines[key], *order)


def launch_lander(home: Home, checkout: str, lock: int) -> None:
    """Start the process that advances a checkout's merge queue, and hand it the queue's lock."""
    with open(home.path / "logs/+land.log", "ab") as log:
        _detach(home.path, lock, _environment(), log.fileno(), checkout)


def launch_advancer(home: Home, flow: str, lock: int) -> None:
    """Start the process that advances a flow, and hand it the flow's lock."""
    with open(home.path / "logs/+flow.log", "ab") as log:
        _detach(home.path, lock, _environment(), log.fileno(), "+flow", flow)


def launch_hooks(home: Home, lock: int) -> None:
    """Start the process that runs the user's hooks, and hand it its lock."""
    with open(home.path / "logs/+hooks.log", "ab") as log:
        _detach(home.path, lock, _environment(), log.fileno(), "hooks")


def _environment() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if k not in (reaper.MARK, "SAGE_AGENT_NAME")}


def _open(home: Path, env: dict[str, str], log: int) -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs:
        _detach(home, theirs.fileno(), env, log)
    return ours


def _detach(home: Path, descriptor: int, env: dict[str, str], log: int, *args: str) -> None:
    """The shell leaves at once, so what it starts is no child of the door."""
    program = [sys.executable, "-P", "-m", reaper.RUNNER, str(home), str(descriptor), *args]
    subprocess.run(
        ["/bin/sh", "-c", '"$@" &', "sh", *program],
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        cwd="/",
        env=env,
        pass_fds=[descriptor],
        start_new_session=True,
        check=True,
    )


def _hang_up(key: tuple[object, ...], line: socket.socket) -> None:
    with _speaking, line:
        if _lines.get(key) is line:
            del _lines[key]
