"""`python -m sage_core.runner FOLDER LOCK`: an agent's runner, under its keeper.

The keeper outlives the runner just long enough to end its processes. It holds `run/keeper`
until then, and the next runner waits for that.
"""

import fcntl
import gc
import os
import signal
import sys

from sage_core import tree


def main(folder: str, lock: int) -> None:
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)  # what the door ignored, turns would ignore too
    os.set_inheritable(lock, False)
    os.ftruncate(lock, 0)
    keeping = os.open(f"{folder}/run/keeper", os.O_RDWR | os.O_CREAT, 0o600)
    fcntl.flock(keeping, fcntl.LOCK_EX)
    keeper = os.getpid()

    def become_keeper() -> None:
        os.close(lock)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_IGN)

    is_keeper = tree.keep(become_keeper)
    os.close(keeping)
    if not is_keeper:
        gc.disable()  # nothing that an import makes is garbage
        from sage_core.runner.serve import serve

        gc.freeze()
        gc.enable()
        serve(folder, lock, keeper)
    elif os.path.exists(f"{folder}/run/current"):
        from sage_core.store import runners
        from sage_core.store.home import Folder

        runners.tend(Folder.at(folder))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
