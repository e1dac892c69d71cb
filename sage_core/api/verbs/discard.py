"""Taking changes out of an agent's files."""

from typing import Annotated

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.landing import work
from sage_core.api.review import deciding
from sage_core.api.review.changesets import All, Last, Scope, SinceReview, Turn
from sage_core.api.review.checkouts import Checkout, refuse_at_work
from sage_core.api.verb import Right, verb
from sage_core.base.errors import UsageError
from sage_core.git.repo import listed
from sage_core.protocol.permissions import Rights
from sage_core.protocol.review import Discarded
from sage_core.store.transaction import transaction


@verb(targets=["agent"], needs=Right.GOVERN)
def discard(
    caller: Caller,
    *,
    agent: AgentName,
    only: Annotated[list[str] | None, "Only these files, folders or hunks of its diff."] = None,
    expect: Annotated[str | None, "The id of the diff that was read. Any other is refused."] = None,
    all: All = False,  # noqa: A002
    last: Last = False,
    turn: Turn = None,
    since_review: SinceReview = False,
    undo: Annotated[bool, "Put back what the last discard took out."] = False,
) -> Discarded:
    """Take changes that diff shows out of an agent's files. It is told in its next turn."""
    scope = Scope(all, last, turn, since_review)
    if undo and (only is not None or expect or scope != Scope()):
        raise UsageError("an undo takes back the whole last discard", hint="give no other option")
    caller.check_grants(Rights("edit"), "discarding changes")
    checkout = Checkout(caller.home.folder(agent))
    with transaction(checkout.folder) as tx:
        refuse_at_work(tx)
        checkout.refuse_other_agents(caller)
        if undo:
            done = deciding.undo_discard(tx, checkout)
        else:
            done = deciding.discard(tx, checkout, scope, only, expect)
        if done["files"]:
            summary = f"{'undone: ' if undo else ''}{listed(done['files'])}"
            tx.publish("discard", by=caller.name, text=summary)
    work.count_unmerged(checkout.folder)
    return done
