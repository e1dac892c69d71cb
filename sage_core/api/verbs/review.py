"""An agent's comments: listing them, getting more, and giving them to it."""

from textwrap import indent
from typing import Annotated

import anyio

from sage_core.api import dispatch
from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.review import reviewers
from sage_core.api.review.commenting import Code
from sage_core.api.verb import Right, verb
from sage_core.base import locks
from sage_core.base.errors import Call, Option, SageError, UsageError
from sage_core.base.text import clipped
from sage_core.protocol.review import Comment, Review, place_of
from sage_core.store import comments, reviews
from sage_core.store.home import AgentDir
from sage_core.store.task import now
from sage_core.store.transaction import transaction

_ASK = "Address these review comments on your work. Where you disagree with one, say why."
_QUOTED = 2000
"""The most characters of code that go with one comment."""


@verb(targets=["agent"], needs=Right.GOVERN)
async def review(
    caller: Caller,
    *,
    agent: AgentName,
    send: Annotated[bool, "Give the open comments to the agent, as one task."] = False,
    by: Annotated[str | None, "A runtime or preset, to read the diff and leave comments."] = None,
    model: Annotated[str | None, "The reviewer's model."] = None,
    wait: Annotated[bool, "Wait for that reviewer to end, or to need an approval."] = True,
) -> Review:
    """List the comments on an agent's work, have another runtime write some, or send them."""
    if model and not by:
        raise UsageError("a model is the reviewer's", hint=["give ", Option("by"), " as well"])
    folder = caller.home.folder(agent)
    if by:
        await anyio.to_thread.run_sync(reviewers.start, caller, folder, by, model)
        if wait and (tasks := reviewers.at_work(folder)):
            await dispatch.call_async(caller, "wait", {"tasks": tasks})
    return await anyio.to_thread.run_sync(_finish, caller, folder, send, bool(by))


def _finish(caller: Caller, folder: AgentDir, send: bool, may_be_empty: bool) -> Review:
    code = Code(folder)
    reviewers.collect(caller, code)
    reviewing = reviewers.at_work(folder)
    task = _send(caller, code) if send and not reviewing else None
    if send and not (task or reviewing or may_be_empty):
        raise SageError(
            f"{folder.name} has no open comments",
            code="not_found",
            hint=[Call("comment", agent=folder.name), " makes one"],
        )
    return Review(
        agent=folder.name,
        root=str(code.root),
        comments=code.comments(),
        task=task,
        reviewing=reviewing,
    )


def _send(caller: Caller, code: Code) -> str | None:
    folder = code.folder
    with locks.locked(folder / "run/sending-comments"):
        unsent = {each["id"]: each for each in code.comments() if each["state"] == "open"}
        if not unsent:
            return None
        ordered = sorted(unsent.values(), key=lambda each: (each["path"], each["start"]))
        is_below = folder.settings().workdir != str(code.root)
        opening = f"{_ASK} Paths are from {code.root}." if is_below else _ASK
        text, sent_at = "\n\n".join([opening, *map(_worded, ordered)]), now()
        task: str = dispatch.call(caller, "send", {"agent": folder.name, "text": text})["id"]
        with transaction(folder) as tx:
            for name, comment in comments.of(folder).items():
                if name in unsent:
                    comments.save(tx, name, comment | {"task": task})
            reviews.set_rounds(tx, reviews.rounds(folder) | {"sent_at": sent_at})
    return task


def _worded(comment: Comment) -> str:
    heading = f"## {place_of(comment) or 'The work as a whole'}"
    if comment["outdated"]:
        heading += " (these lines have changed since)"
    quoted = indent(clipped(comment["code"], _QUOTED, "the file"), "> ", lambda _: True)
    return f"{heading}\n{quoted}\n{comment['text']}"
