"""Who is waiting for whom: to refuse cycles, and to count the agents that are really at work.

A wait and a slot are each a locked file, so neither outlives its process.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from sage_core.base import files, locks
from sage_core.base.errors import SageError
from sage_core.store import wakeups
from sage_core.store.home import AgentDir
from sage_core.store.task import Task


@contextmanager
def waiting(waiter: AgentDir, tasks: list[Task]) -> Iterator[None]:
    """Declare that an agent waits for these unfinished tasks, unless that could never end."""
    path = waiter / f"run/waits/{os.urandom(6).hex()}"
    with ExitStack() as held:
        with locks.locked(waiter.home.run / "waits"):
            for task in tasks:
                _check_cycle(waiter, task)
            descriptor = held.enter_context(_holding(path))
            os.write(descriptor, "".join(f"{t.folder.name} {t.id}\n" for t in tasks).encode())
        wakeups.notify(waiter, "slots")
        yield


def check_upwards(waiter: AgentDir, awaited: AgentDir) -> None:
    if any(each.name == awaited.name for each in waiter.lineage()):
        raise SageError(
            f"{waiter.name} cannot wait for {awaited.name}: a wait on oneself or an ancestor "
            "never ends",
            code="forbidden",
            hint="finish the turn instead",
        )


def take_slot(folder: AgentDir, limit: int, held: ExitStack) -> bool:
    """Join the model agents at work if there is room. One that only waits takes up none."""
    slots = folder.home.run / "slots"
    with locks.locked(folder.home.run / "admission"):
        holders = (AgentDir(folder.home, name) for name in _alive(slots))
        if sum(not _alive(each / "run/waits") for each in holders) >= limit:
            return False
        held.callback(wakeups.notify, folder, "slots")
        held.enter_context(_holding(slots / folder.name))
    return True


def _check_cycle(waiter: AgentDir, task: Task) -> None:
    reached = [task.folder.name]
    for name in reached:
        reached += set(_awaited(AgentDir(waiter.home, name))).difference(reached)
    if waiter.name in reached:
        raise SageError(
            f"{waiter.name} cannot wait for {task.id}: {task.folder.name} is itself waiting for "
            f"{waiter.name}, which would be a cycle",
            code="conflict",
            hint="cancel one of the tasks",
        )


def _awaited(folder: AgentDir) -> Iterator[str]:
    for name in _alive(folder / "run/waits"):
        for line in files.read_text(folder / f"run/waits/{name}").splitlines():
            agent, task_id = line.split()
            if not Task(AgentDir(folder.home, agent), task_id).is_finished():
                yield agent


def _alive(place: Path) -> list[str]:
    return [name for name in files.names(place) if locks.is_held(place / name)]


@contextmanager
def _holding(path: Path) -> Iterator[int]:
    with locks.locked(path) as descriptor:
        try:
            yield descriptor
        finally:
            with suppress(OSError):
                path.unlink()
