"""Steers: standing ones in `steer.md`, and those for one task in its record."""

from typing import Literal

from sage_core.base import files
from sage_core.base.errors import Call, Option, SageError
from sage_core.store import inbox, lifecycle
from sage_core.store.home import AgentDir
from sage_core.store.task import Task
from sage_core.store.transaction import Transaction


def standing(folder: AgentDir) -> str:
    return files.read_text(f"{folder.base}/steer.md").strip()


def add_standing(tx: Transaction, text: str) -> None:
    """Append a steer, unless it is the last one already."""
    before = standing(tx.folder)
    if not f"\n\n{before}".endswith(f"\n\n{text.strip()}"):
        files.rewrite(tx.folder / "steer.md", f"{before}\n\n{text.strip()}\n".lstrip())


def clear(tx: Transaction) -> None:
    (tx.folder / "steer.md").unlink(missing_ok=True)


def attach(tx: Transaction, task: Task, text: str, *, once: bool) -> None:
    tx.update(task, steers=[*task.record().get("steers", []), {"text": text, "once": once}])


def present_task(tx: Transaction) -> Task:
    """The task that is running, or else the next to run."""
    lifecycle.recover(tx)
    if task := Task.current(tx.folder) or inbox.Queue().first(tx):
        return task
    raise SageError(
        f"{tx.folder.name} has no task to steer",
        code="not_found",
        hint=["use ", Call("send"), ", or leave out ", Option("once")],
    )


def steer(tx: Transaction, text: str, *, once: bool) -> Literal["live", "next"]:
    """The soft steer. Tells whether it reaches the running turn or waits for the next."""
    lifecycle.recover(tx)
    task = present_task(tx) if once else Task.current(tx.folder)
    running = task.record() if task and task.status() == "running" else {}
    live = bool(running.get("live"))
    if once and running.get("script"):
        again = " to run it again with the steer, or leave out "
        raise SageError(
            f"{tx.folder.name} is running a script, which cannot be steered",
            code="busy",
            hint=["use ", Option("restart"), again, Option("once")],
        )
    if not once:
        add_standing(tx, text)
    if task and (once or live):
        attach(tx, task, text, once=once)
        tx.notify("runner")
    return "live" if live else "next"


def in_force(task: Task) -> str:
    """All the steering that this task's prompts must carry."""
    own = (each["text"] for each in task.record().get("steers", []) if each["once"])
    return "\n\n".join(dict.fromkeys(filter(None, (standing(task.folder), *own))))
