"""Going on from a turn as another agent."""

import shutil
from pathlib import Path
from typing import Annotated

from sage_core.api import views
from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.api.verbs.create import establish
from sage_core.git import checkpoints, pins, repo
from sage_core.history import log
from sage_core.protocol import events
from sage_core.protocol.names import check_name
from sage_core.protocol.results import AgentView
from sage_core.store import rewinds, roster
from sage_core.store.home import AgentDir
from sage_core.store.settings import Settings
from sage_core.store.transaction import transaction

_INHERITED = ("instructions.md", "steer.md", "handler.sh")


@verb(targets=["agent"], needs=Right.GOVERN | Right.COMMAND)
def fork(
    caller: Caller,
    *,
    agent: AgentName,
    name: Annotated[str | None, "The new agent's name."] = None,
    to: Annotated[int | None, "The last turn that it remembers. The default is all."] = None,
    runtime: Annotated[str | None, "Another runtime, to hand the conversation to."] = None,
    model: Annotated[str | None, "Another model, as the runtime names it."] = None,
) -> AgentView:
    """Copy an agent's memory and files to a new agent, on the same runtime or another."""
    home, folder = caller.home, caller.home.folder(agent)
    settings = folder.settings()
    name = check_name(name or roster.fresh_name(home, agent))
    roster.check_room(home, name, settings.parent, caller.created)
    if runtime and runtime != settings.runtime:
        settings = settings._replace(runtime=runtime, model=None, args=[], options={})
    size, dropped = rewinds.after(folder, to)
    moves = rewinds.moves_after(folder, size)
    own = settings.workdir == str(folder / "workspace")
    source, checkpoint = ("", None) if own else _starting_point(folder, settings, dropped)

    def populate(draft: Path) -> None:
        rewinds.copy(folder.history, draft / folder.history.name, size)
        for part in _INHERITED:
            if (folder / part).exists():
                shutil.copy(folder / part, draft)
        for part in ("blobs", "workspace"):
            if (folder / part).exists():
                shutil.copytree(folder / part, draft / part, symlinks=True, dirs_exist_ok=True)

    wanted = settings._replace(workdir=source, model=model or settings.model)
    new = establish(
        caller, name, wanted, populate, isolated=bool(checkpoint), checkpoint=checkpoint
    )
    if (workdir := new.settings().workdir) != settings.workdir:  # it remembers the old paths
        moves.append(
            events.message(rewinds.MOVED.format(old=settings.workdir, new=workdir), "system")
        )
    if moves:
        log.append(new.history, moves)
    if checkpoint:
        kept = (turn["checkpoint"] for turn in rewinds.turns(new.history))
        pins.add(repo.require(Path(source)), name, *filter(None, kept))
    with transaction(new) as tx:
        tx.publish("fork", by=caller.name, text=f"from {agent}, on {settings.runtime}")
    return views.agent(new)


def _starting_point(
    folder: AgentDir, settings: Settings, dropped: rewinds.Turn | None
) -> tuple[str, str | None]:
    """The folder that a fork merges into, and the checkpoint of its files if they can be copied."""
    workdir = source = Path(settings.workdir)
    if record := settings.worktree:
        source = record["source"] / workdir.relative_to(record["path"])
    checkpoint = (dropped and dropped["checkpoint"]) or checkpoints.take(
        workdir, folder.name, folder / "run"
    )
    if record and not checkpoint:  # the worktree was deleted by hand
        checkpoint = rewinds.turns(folder.history)[-1]["checkpoint"] or record["start"]
    return str(source), checkpoint
