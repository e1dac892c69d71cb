"""The messages that agents have sent to the person."""

from typing import Annotated, cast

from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base import files
from sage_core.protocol.results import Inbox
from sage_core.protocol.tasks import Message
from sage_core.store.inbox import entries


@verb(targets=[], needs=Right.PERSON)
def inbox(caller: Caller, *, clear: Annotated[bool, "Delete the messages."] = False) -> Inbox:
    """Read the messages that agents have sent to you, as `cli`."""
    mailbox = caller.home.mailbox(None)
    paths = [mailbox.inbox / name for name in entries(mailbox)]
    messages = [cast(Message, message) for path in paths if (message := files.read_cache(path))]
    if clear:
        for path in paths:
            path.unlink(missing_ok=True)
    return {"messages": sorted(messages, key=lambda each: each.get("ts", 0))}
