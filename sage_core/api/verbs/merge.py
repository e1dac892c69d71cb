"""Taking an agent's changes."""

from typing import Annotated

from sage_core.api import dispatch
from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.errors import Call, SageError
from sage_core.base.json import Json
from sage_core.git import merges, repo
from sage_core.protocol.permissions import Rights
from sage_core.store import lifecycle
from sage_core.store.task import Task, started_records
from sage_core.store.transaction import transaction

_RESOLVE = """\
Your changes conflict with others that were made meanwhile, which have now been brought into \
your files. Keep those other changes. Resolve the conflicts in: {files}
In each, the other side comes after `<<<<<<<` and yours after `=======`. Combine them and remove \
the markers. A file with no markers is binary, or was deleted on one side: check that it is as it \
should be. `git show {before}:PATH` gives a file as you had it. You need not commit."""


@verb(targets=["agent"], needs=Right.GOVERN)
def merge(
    caller: Caller,
    *,
    agent: AgentName,
    commit: Annotated[bool, "Commit the agent's changes, and nothing else."] = False,
    message: Annotated[str | None, "The commit's message. It implies commit."] = None,
    resolve: Annotated[bool, "On a conflict, give the agent the task of resolving it."] = False,
) -> Json:
    """Bring in an agent's changes from its worktree. A conflict changes nothing."""
    folder = caller.home.folder(agent)
    if not (record := folder.settings().worktree):
        raise SageError(
            f"{agent} has no worktree, so its changes are in place", hint=["see ", Call("diff")]
        )
    if commit and not (message or "").strip():
        asked = (task.get("text") or "" for task in started_records(folder))
        own = (text for text in asked if not text.startswith(_RESOLVE[:40]))
        message = next(own, "") or f"Merge the work of {agent}"
    caller.check_grants(Rights("edit", ["git commit"] if message else []), "that merge")
    outcome, handed = merges.merge(record, message), None
    if outcome["conflicts"] and resolve:
        caller.check_commands(folder)
        with transaction(folder) as tx:
            lifecycle.recover(tx)
            if Task.current(folder):
                raise SageError(f"there are conflicts, but {agent} is at work; wait, then merge")
            before = merges.hand_back(record)
        text = _RESOLVE.format(files=", ".join(outcome["conflicts"]), before=before[:12])
        handed = dispatch.call(caller, "send", {"agent": agent, "text": text})["id"]
    summary = f"{outcome['status']}: {repo.listed(outcome['conflicts'] or outcome['files'])}"
    with transaction(folder) as tx:
        tx.publish("merge", by=caller.name, text=summary)
    return {"agent": agent, "into": record["source"], **outcome, "task": handed}
