"""Seeing what an agent changed."""

import os
import re
import sys
from typing import Annotated

from sage_core.api.arguments import AgentName
from sage_core.api.caller import Caller
from sage_core.api.review import changesets
from sage_core.api.review.changesets import All, Last, Scope, SinceReview, Turn
from sage_core.api.review.checkouts import Checkout
from sage_core.api.verb import Right, verb
from sage_core.base.errors import Call, Option, SageError
from sage_core.base.text import wellformed
from sage_core.git.diffs import Place
from sage_core.protocol.review import DiffView


@verb(targets=["agent"], needs=Right.SEE)
def diff(
    caller: Caller,
    *,
    agent: AgentName,
    path: Annotated[str | None, "Only this folder, or this file with its two texts."] = None,
    stat: Annotated[bool, "List the files, without the patch or its hunks."] = False,
    hunks: Annotated[bool, "List the hunks with their ids, even with stat."] = False,
    binary: Annotated[bool, "Put the bytes of binary files in the patch, for git apply."] = False,
    all: All = False,  # noqa: A002
    last: Last = False,
    turn: Turn = None,
    since_review: SinceReview = False,
    limit: Annotated[int | None, "The most characters of the patch, for one page of it."] = None,
    cursor: Annotated[str | None, "From the page before, to get the next."] = None,
) -> DiffView:
    """Show an agent's unmerged changes, or without a worktree those of its last task."""
    checkout = Checkout(caller.home.folder(agent))
    found = changesets.find(checkout, Scope(all, last, turn, since_review))
    changes, start = found.changes, _place(cursor, found.changes.id)
    files = changes.under(path or ".", counted=not cursor)
    if not files and os.path.normpath(path or ".") != ".":
        raise SageError(
            f"{agent} has not changed {path}",
            code="not_found",
            hint=[Call("diff", agent=agent, stat=True), " lists the paths"],
        )
    if stat:
        patch, rest = "", None
    elif limit or cursor:
        patch, rest = changes.diff.page(files, start, limit or sys.maxsize, binary=binary)
    else:
        patch, rest = changes.diff.patch(files, binary=binary), None
    listed = [] if cursor else files
    view = DiffView(
        agent=agent,
        root=str(checkout.repo.root),
        id=changes.id,
        files=[each.shown() for each in listed],
        hunks=changes.hunks(listed) if hunks or not (stat or limit) else [],
        patch=patch,
        skipped=[wellformed(each) for each in found.skipped],
        overlaps=[wellformed(each) for each in found.overlaps],
        cursor=f"{changes.id}-{rest.file}-{rest.offset}" if rest else None,
    )
    for each in listed:
        if path and wellformed(each.path) == os.path.normpath(path):
            view["before"], view["after"] = changes.diff.texts(each)
    return view


def _place(cursor: str | None, diff_id: str) -> Place:
    if not cursor:
        return Place(0, 0)
    if found := re.fullmatch(rf"{diff_id}-(\d{{1,15}})-(\d{{1,15}})", cursor):
        return Place(int(found[1]), int(found[2]))
    raise SageError(
        "that cursor is not one of the changes as they are now",
        code="conflict",
        hint=["start again without ", Option("cursor")],
    )
