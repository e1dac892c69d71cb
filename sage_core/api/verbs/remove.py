"""Deleting an agent."""

from pathlib import Path
from typing import Annotated

from sage_core.api import views
from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.errors import SageError
from sage_core.protocol.results import AgentView
from sage_core.store import (
    roster,
    stopping,
)
from sage_core.store.home import AgentDir


@verb(targets=["agent"], needs=Right.GOVERN)
def remove(
    caller: Caller,
    *,
    agent: AgentName,
    force: Annotated[bool, "Drop its files even if they are unmerged, or others use them."] = False,
) -> AgentView:
    """Stop an agent and delete its folder. A workdir that sage did not make is left alone."""
    from sage_core.git import checkpoints, worktrees

    folder = caller.home.folder(agent)
    record = folder.setting("worktree")
    with roster.removing(folder):
        if not force:
            _refuse_tenants(folder, Path(record["path"]) if record else folder / "workspace")
            if record:
                worktrees.refuse_unmerged(record)
        stopping.stop([folder], f"removed by {caller.name}")
        view = views.agent(folder)
        if record:
            worktrees.drop(record, force=force)
        if project := folder.setting("project"):
            checkpoints.forget(Path(project), agent)
        roster.delete(folder, caller.name)
    return view


def _refuse_tenants(owner: AgentDir, place: Path) -> None:
    """An agent's worktree or workspace goes with it, and may be where others put their work."""
    for other in owner.home.folders():
        source = (other.setting("worktree") or {}).get("source")
        needed = Path(source or other.setting("workdir") or "")
        if other.name != owner.name and needed.is_relative_to(place):
            how = "merges into" if source else "works in"
            raise SageError(
                f"{other.name} {how} the files of {owner.name}; remove it first, or use --force"
            )
