"""`diff`, a page at a time."""

from sage_core.api.client import Client
from sage_core.base.json import Json
from sage_core.base.text import preview
from sage_mcp.fitting import LISTED, ROOM, ends, first, page, present, size

_LONGEST_HUNK = 1000
"""Characters of a hunk in a list of them, which is for choosing and not for reading."""


async def diff(client: Client, arguments: Json, offset: int) -> Json:
    if arguments.get("hunks"):
        answer = await client.call_async("diff", **arguments | {"stat": True})
        return page("hunks", answer["hunks"], offset, _hunk, _about(answer))
    if arguments.get("stat"):
        answer = await client.call_async("diff", **arguments)
        return page("files", answer["files"], offset, present, _about(answer))
    return await _patch(client, arguments, offset)


async def _patch(client: Client, arguments: Json, offset: int) -> Json:
    """A `cursor` reads only its page. An `offset` has to count its way there."""
    counted = "cursor" not in arguments
    if offset and counted:
        passed = await client.call_async("diff", **arguments, limit=offset)
        if not passed["cursor"]:
            return {"files": [], "patch": "", **_about(passed)}
        arguments = {**arguments, "cursor": passed["cursor"]}
    limit = ROOM * 3 // 4
    while True:
        answer = await client.call_async("diff", **arguments, limit=limit)
        files = first(list(map(present, answer["files"])), min(limit // 400, LISTED))
        reply = {"files": files, "patch": answer["patch"], **_about(answer)}
        if answer["cursor"]:
            reply["cursor"] = answer["cursor"]
            reply |= {"next": offset + len(answer["patch"])} if counted else {}
        if size(reply) <= ROOM or limit == 1:
            return reply
        limit = max(limit // 2, 1)


def _about(answer: Json) -> Json:
    named = {key: first(list(map(preview, answer[key])), 3) for key in ("skipped", "overlaps")}
    return {"id": answer["id"], **present(named)}


def _hunk(hunk: Json) -> Json:
    return {"id": hunk["id"], "path": hunk["path"], "patch": ends(hunk["patch"], _LONGEST_HUNK)}
