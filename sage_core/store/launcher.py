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
from sage_core.store.home import AgentDir

NAME_BYTES = 64
_LINGER = 2.0

_lines: dict[tuple[object, ...], socket.socket] = {}
_speaking = threading.Lock()


def launch(folder: AgentDir, lock: int) -> None:
    """Start the agent's runner, in this process's environment, and hand it its lock."""
    env = {k: v for k, v in os.environ.items() if k not in (reaper.MARK, "SAGE_AGENT_NAME")}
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


def _open(home: Path, env: dict[str, str], log: int) -> socket.socket:
    ours, theirs = socket.socketpair()
    with theirs:
        launcher = [sys.executable, "-P", "-m", reaper.RUNNER, str(home), str(theirs.fileno())]
        # The shell leaves at once, so the launcher is no child of the door.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", *launcher],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            env=env,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
            check=True,
        )
    return ours


def _hang_up(key: tuple[object, ...], line: socket.socket) -> None:
    with _speaking, line:
        if _lines.get(key) is line:
            del _lines[key]
