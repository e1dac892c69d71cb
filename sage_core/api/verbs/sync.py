"""Bringing an agent up to date."""

from sage_core.api import sending
from sage_core.api.arguments import AgentName, Branch, Resolve
from sage_core.api.caller import Caller
from sage_core.api.landing import handbacks, work
from sage_core.api.verb import Right, verb
from sage_core.base.text import wellformed
from sage_core.git import repo, syncs, worktrees
from sage_core.protocol.landing import Synced
from sage_core.protocol.permissions import Rights
from sage_core.store.transaction import transaction


@verb(targets=["agent"], needs=Right.GOVERN)
def sync(
    caller: Caller, *, agent: AgentName, resolve: Resolve = False, branch: Branch = None
) -> Synced:
    """Bring the checkout's new commits into an agent's worktree. A conflict changes nothing."""
    folder = caller.home.folder(agent)
    worktree = work.worktree_of(folder, caller.folder)
    caller.check_grants(Rights("edit"), "a sync")
    if resolve:
        caller.check_commands(folder)
    worktrees.checkout(worktree)  # if the project has moved, this says what to do
    if refusal := work.wrong_branch(worktree, worktrees.source(worktree), branch):
        raise refusal
    with work.kept_idle(folder):
        brought = syncs.sync(worktree, mark=resolve, onto=branch)
    view = Synced(
        agent=agent,
        status="conflict" if brought.conflicts else "synced" if brought.files else "unchanged",
        files=[wellformed(path) for path in brought.files],
        conflicts=[wellformed(path) for path in brought.conflicts],
        task=None,
    )
    if brought.conflicts and resolve:
        view["task"] = sending.deliver(caller, folder, handbacks.to_resolve(caller, brought)).id
    with transaction(folder) as tx:
        summary = f"{view['status']}: {repo.listed(brought.conflicts or brought.files)}"
        tx.publish("sync", by=caller.name, text=summary)
    work.count_unmerged(folder)
    return view
