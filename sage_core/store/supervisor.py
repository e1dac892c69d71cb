"""Starting an agent's runner when there is work for it."""

from contextlib import suppress

from sage_core.base import locks
from sage_core.base.errors import SageError
from sage_core.store import inbox, lifecycle, wakeups
from sage_core.store.home import AgentDir, Home

STOPPED = "stopped"
"""While this file exists the queue is held."""
RETIRED = "retired"
"""A hard steer stopped this agent, so its parent may use its name again."""
KEPT_UP = "run/keep"


def wake(folder: AgentDir) -> None:
    """Ring the runner, or start one. Needs the agent's lock, as does a runner that leaves.

    The runner's lock is taken here and handed down, so there is no moment at which a runner is
    starting but looks dead.
    """
    if folder.has_runner():
        wakeups.notify(folder, "runner")
        return
    from sage_core.store.launcher import launch

    lifecycle.recover(folder)
    with locks.locked(folder / "run/runner") as lock:
        launch(folder, lock)


def release(folder: AgentDir) -> None:
    """Let a held queue go on. Needs the agent's lock."""
    for marker in (STOPPED, RETIRED):
        (folder / marker).unlink(missing_ok=True)


def has_work(folder: AgentDir) -> bool:
    return folder.has(lifecycle.RESTART) or (
        bool(inbox.entries(folder)) and not folder.has(STOPPED)
    )


def reconcile(folder: AgentDir) -> None:
    """Conclude the task of a dead runner, and start a runner for work that has none."""
    if (folder.has("run/current") or has_work(folder)) and not folder.has_runner():
        with suppress(OSError), folder.lock():  # a full disk, or the agent has just gone
            lifecycle.recover(folder)
            if has_work(folder):
                wake(folder)


async def reconcile_forever(home: Home) -> None:
    """Tend every agent, for as long as a door is open."""
    import anyio

    def round_of_all() -> int:
        folders = home.folders()
        for folder in folders:
            with suppress(SageError):
                reconcile(folder)
        return len(folders)

    while True:
        count = await anyio.to_thread.run_sync(round_of_all)
        await anyio.sleep(wakeups.RESCAN * max(1, count / 50))
