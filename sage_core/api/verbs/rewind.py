"""Going back to an earlier turn."""

from pathlib import Path
from typing import Annotated

from sage_core.api import views
from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.errors import SageError, UsageError
from sage_core.base.json import Json
from sage_core.git import checkpoints, repo, snapshots
from sage_core.history import log
from sage_core.protocol.permissions import Rights
from sage_core.store import lifecycle, rewinds
from sage_core.store.home import AgentDir
from sage_core.store.task import Task
from sage_core.store.transaction import transaction


@verb(targets=["agent"], needs=Right.GOVERN)
def rewind(
    caller: Caller,
    *,
    agent: AgentName,
    to: Annotated[int | None, "The last turn to keep, as history numbers it. 0 keeps none."] = None,
    files: Annotated[bool, "Put the files back too, as they were before the next turn."] = False,
    undo: Annotated[bool, "Take back the last rewind, with its files."] = False,
) -> Json:
    """Make an agent forget its later turns. The rewind can be undone."""
    if undo == (to is not None):
        raise UsageError("rewind needs either `to`, a turn that history lists, or `undo`")
    folder = caller.home.folder(agent)
    with transaction(folder) as tx:
        lifecycle.recover(tx)
        if task := Task.current(folder):
            raise SageError(f"{agent} is at work; wait, or `sage cancel {task.id}`, then rewind")
        if undo:
            kept, checkpoint = rewinds.last_kept(folder)
            restored = _go_back(caller, folder, checkpoint, "undone-")
            rewinds.copy(kept, folder.history)
            kept.unlink()
            kept.with_suffix(".checkpoint").unlink(missing_ok=True)
        else:
            size, dropped = rewinds.after(folder, to)
            if not dropped:
                raise SageError(f"{agent} has nothing after turn {to}; choose an earlier one")
            restored = _go_back(caller, folder, _files_before(dropped) if files else None)
            moves = rewinds.moves_after(folder, size)
            rewinds.copy(folder.history, folder.history, size)
            if moves:
                log.append(folder.history, moves)
        tx.publish("rewind", by=caller.name, text="undone" if undo else f"to turn {to}")
        tx.notify("events")
    return views.agent(folder) | restored


def _go_back(caller: Caller, folder: AgentDir, checkpoint: str | None, prefix: str = "") -> Json:
    """Keep the present, then restore the files of a checkpoint if one is given."""
    if not checkpoint:
        rewinds.keep(folder, None, prefix)
        return {"files": [], "before": None}
    caller.check_grants(Rights("edit"), "restoring files")
    settings = folder.settings()
    workdir = Path(settings.workdir)
    checkout = repo.require(workdir)
    for other in caller.home.folders():
        at_work = other.name != caller.agent and other.has_runner() and Task.current(other)
        if at_work and repo.find(Path(other.settings().workdir)) == checkout:
            raise SageError(f"{other.name} is at work on the same files; wait for it, then rewind")
    present = checkpoints.take(workdir, folder.name, folder / "run")
    assert present
    snapshots.plan(checkout, present, checkout.tree_of(checkpoint))  # a refusal is nothing to undo
    rewinds.keep(folder, present, prefix)
    source = repo.find(Path(settings.worktree["source"])) if settings.worktree else None
    return {"files": checkpoints.restore(workdir, checkpoint, present, source), "before": present}


def _files_before(turn: rewinds.Turn) -> str:
    if not turn["checkpoint"]:
        raise SageError(
            f"the files before turn {turn['turn']} were not saved, as that needs a workdir in a "
            "git repository; rewind without --files"
        )
    return turn["checkpoint"]
