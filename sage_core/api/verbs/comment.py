"""Remarking on an agent's code."""

from typing import Annotated

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.review.commenting import Code
from sage_core.api.verb import Right, verb
from sage_core.base.errors import Option, UsageError
from sage_core.protocol.review import Comment
from sage_core.store import comments, drops
from sage_core.store.transaction import transaction


@verb(targets=["agent"], needs=Right.GOVERN)
def comment(
    caller: Caller,
    *,
    agent: AgentName,
    place: Annotated[str | None, "PATH, PATH:LINE or PATH:LINE-LINE, as diff names paths."] = None,
    text: Annotated[str | None, "What to say of it."] = None,
    delete: Annotated[str | None, "Delete the comment with this id instead."] = None,
) -> Comment:
    """Keep a comment on an agent's code, until review sends it."""
    text = (text or "").strip()
    if (place or text) if delete else not text:
        raise UsageError(
            "a comment needs a place and a text",
            hint=["give those, or else only ", Option("delete")],
        )
    code = Code(caller.home.folder(agent))
    if delete:
        with transaction(code.folder) as tx:
            deleted = comments.delete(tx, delete)
        return code.shown(delete, deleted)
    drops.check_size(len(text.encode()), caller.home.config().limits.message_bytes)
    found = code.place(place) if place else comments.Place()
    with transaction(code.folder) as tx:
        name = code.add(tx, caller.name, found, text)
        stored = comments.of(code.folder)[name]
    return code.shown(name, stored)
