"""Histories, results and the trace, as resources."""

import mcp_types as types
import orjson
from mcp import MCPError

from sage_core.api import lookups
from sage_core.api.client import Client
from sage_core.base.errors import SageError
from sage_core.history.render import Transcript
from sage_core.protocol.tasks import FINAL
from sage_mcp.wording import TEMPLATES, for_model

ROOM = 64_000
"""Characters in a resource. It is read on purpose, so it may be longer than a tool's reply."""
_PAGE = 100

_TRACE = types.Resource(
    name="trace",
    uri="sage://trace",
    description="Who lately asked whom for what, how long it took and what it cost.",
    mime_type="application/jsonl",
)


def listing(client: Client, cursor: str | None) -> types.ListResourcesResult:
    """The trace, and each agent's history. A cursor is the last name that was listed."""
    names = [name for name in lookups.agent_names(client.caller) if name > (cursor or "")]
    histories = [
        types.Resource(name=f"{name} history", uri=f"sage://history/{name}", mime_type="text/plain")
        for name in names[:_PAGE]
    ]
    return types.ListResourcesResult(
        resources=histories if cursor else [_TRACE, *histories],
        next_cursor=names[_PAGE - 1] if len(names) > _PAGE else None,
    )


async def read(client: Client, uri: str) -> types.ReadResourceResult:
    try:
        text = await _text(client, uri)
    except SageError as error:
        raise MCPError(types.INVALID_PARAMS, for_model(error), {"uri": uri}) from error
    kind = _TRACE.mime_type if uri == _TRACE.uri else "text/plain"
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=uri, mime_type=kind, text=text)]
    )


async def _text(client: Client, uri: str) -> str:
    match uri.split("/", 3):
        case ["sage:", "", "trace"]:
            entries = (await client.call_async("trace", limit=200))["entries"]
            return "".join(orjson.dumps(each).decode() + "\n" for each in entries)
        case ["sage:", "", "history", agent]:
            page = await client.call_async("peek", agent=agent, limit=200, files=False)
            return "".join(
                map(Transcript(lookups.workdir_of(client.caller, agent)).feed, page["events"])
            )[-ROOM:]
        case ["sage:", "", "result", task_id]:
            task = await client.call_async("result", task=task_id, limit=ROOM + 1)
            if len(task["output"]) <= ROOM:
                return str(task["output"])
            rest = lookups.history_file(client.caller, task["agent"])
            if task["status"] in FINAL:
                rest = lookups.result_file(client.caller, task["agent"], task["id"])
            return f"{task['output'][:ROOM]}\n[the rest is in {rest}]"
    known = ", ".join(each["uriTemplate"] for each in TEMPLATES)
    raise SageError(f"there is no resource {uri[:80]!r}; read {known} or {_TRACE.uri}")
