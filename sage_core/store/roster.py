"""Agents joining and leaving the store, within the limits on a tree."""

import os
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sage_core.base import files, locks
from sage_core.base.errors import SageError
from sage_core.protocol.names import PERSON
from sage_core.store import spend, supervisor
from sage_core.store.home import AgentDir, Home
from sage_core.store.transaction import transaction

ONE_OFF = "one-off"
"""Marks an agent that was made for a task and given no name, which `clean` may remove."""


def fresh_name(home: Home, stem: str) -> str:
    """A free name. It is random, so that two callers at once do not pick the same one."""
    while home.find(name := f"{stem[:50]}-{os.urandom(2).hex()}"):
        pass
    return name


def check_room(home: Home, name: str, parent: str | None, created: Iterable[str]) -> None:
    """Refuse a name that is taken, in any case of letters, and a tree that has grown too far.

    A model that is no agent, such as an MCP client, is held to the limit on children too: those
    that it has `created` count as its own.
    """
    limits = home.config().limits
    if name == PERSON:
        raise SageError(
            f"{PERSON!r} is what agents call you", code="already_exists", hint="use another name"
        )
    for other in home.names():
        if other.lower() == name.lower() and not (other == name and _reusable(home, name, parent)):
            raise SageError(
                f"there is already an agent {other!r}",
                code="already_exists",
                hint="send to it, remove it, or use another name",
            )
    if parent:
        if len(list(AgentDir(home, parent).lineage())) >= limits.depth:
            raise SageError(
                f"{parent} is at the limit of {limits.depth} levels, so it must do this work "
                "itself",
                code="over_limit",
                hint="or raise limits.depth in config.toml",
            )
        siblings = [c for c in AgentDir(home, parent).children() if not _is_retired(c)]
    else:
        siblings = list(filter(None, map(home.find, list(created))))
    if len(siblings) >= limits.children:
        raise SageError(
            f"{parent or 'this client'} has reached the limit of {limits.children} children",
            code="over_limit",
            hint="send to one of them, remove some, or raise limits.children in config.toml",
        )


def install(draft: Path, folder: AgentDir) -> None:
    """Put a new agent in place. One that takes a retired name keeps its results and files.

    If those are a worktree, the retired agent is renamed instead, so that it can still be merged.
    """
    if folder.setting("worktree"):
        with transaction(folder):
            files.move(folder.path, folder.path.with_name(fresh_name(folder.home, folder.name)))
    if not folder.path.exists():
        files.move(draft, folder.path, sync=True)
        return
    with transaction(folder):
        (folder / "rewinds").mkdir(exist_ok=True)
        with suppress(FileNotFoundError):
            files.move(folder.history, folder / f"rewinds/retired-{time.time_ns()}.jsonl")
        (folder / "steer.md").unlink(missing_ok=True)
        for each in draft.iterdir():
            if each.is_file() and not (each.name == "handler.sh" and (folder / each.name).exists()):
                files.move(each, folder / each.name, sync=True)


@contextmanager
def removing(folder: AgentDir) -> Iterator[None]:
    """Refuse the agent new work for the length of the block, so that none is taken and lost."""
    with locks.locked(folder / supervisor.REMOVING):
        yield


def delete(folder: AgentDir, by: str) -> None:
    """Delete a stopped agent. Its children pass to its parent."""
    home, parent = folder.home, folder.parent()
    gone = home.agents / f".gone-{os.urandom(6).hex()}"
    with locks.locked(home.run / "roster"):
        for child in folder.children():
            with suppress(SageError), transaction(child) as tx:
                child.settings()._replace(parent=parent).write(child.path)
                tx.notify("state")
        spend.carry_removed(folder)
        with transaction(folder) as tx:
            files.move(folder.path, gone, sync=True)
            tx.publish("remove", by=by)
            tx.notify("runner")
    shutil.rmtree(gone, ignore_errors=True)
    folder.log.unlink(missing_ok=True)


def _is_retired(folder: AgentDir) -> bool:
    return folder.has(supervisor.RETIRED)


def _reusable(home: Home, name: str, parent: str | None) -> bool:
    folder = AgentDir(home, name)
    return _is_retired(folder) and folder.parent() == parent
