"""Steers: standing ones in `steer.md`, and those for one task in its record.

Everything here needs the agent's lock.
"""

from typing import Literal

from sage_core.base import files
from sage_core.base.errors import SageError
from sage_core.store import inbox, lifecycle, wakeups
from sage_core.store.home import AgentDir
from sage_core.store.task import Task


def standing(folder: AgentDir) -> str:
    return files.read_text(f"{folder.base}/steer.md").strip()


def add_standing(folder: AgentDir, text: str) -> None:
    """Append a steer, unless it is the last one already."""
    before = standing(folder)
    if not f"\n\n{before}".endswith(f"\n\n{text.strip()}"):
        files.write(folder / "steer.md", f"{before}\n\n{text.strip()}\n".lstrip(), sync=True)


def clear(folder: AgentDir) -> None:
    (folder / "steer.md").unlink(missing_ok=True)


def attach(task: Task, text: str, *, once: bool) -> None:
    task.note(steers=[*task.record().get("steers", []), {"text": text, "once": once}])


def present_task(folder: AgentDir) -> Task:
    """The task that is running, or else the next to run."""
    lifecycle.recover(folder)
    if task := Task.current(folder) or inbox.Queue(folder).first():
        return task
    raise SageError(f"{folder.name} has no task to steer; use `send`, or leave out `once`")


def steer(folder: AgentDir, text: str, *, once: bool) -> Literal["live", "next"]:
    """The soft steer. Tells whether it reaches the running turn or waits for the next."""
    lifecycle.recover(folder)
    task = present_task(folder) if once else Task.current(folder)
    running = task.record() if task and task.status() == "running" else {}
    live = bool(running.get("live"))
    if once and running.get("script"):
        raise SageError(
            f"{folder.name} is running a script, which cannot be steered; "
            "use `restart` to run it again with the steer, or leave out `once`"
        )
    if not once:
        add_standing(folder, text)
    if task and (once or live):
        attach(task, text, once=once)
        wakeups.notify(folder, "runner")
    return "live" if live else "next"


def in_force(task: Task) -> str:
    """All the steering that this task's prompts must carry."""
    own = (each["text"] for each in task.record().get("steers", []) if each["once"])
    return "\n\n".join(dict.fromkeys(filter(None, (standing(task.folder), *own))))
