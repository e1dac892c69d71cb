"""Histories, results and the trace, as resources."""

import mcp_types as types
import orjson
from mcp import MCPError

from sage_core.api.caller import Caller
from sage_core.api.dispatch import call_async
from sage_core.base.errors import SageError
from sage_core.base.text import clipped
from sage_core.history.render import Transcript
from sage_core.protocol.tasks import FINAL
from sage_core.store.home import AgentDir
from sage_core.store.task import Task
from sage_mcp.wording import for_model

ROOM = 64_000
"""Characters in a resource. It is read on purpose, so it may be longer than a tool's reply."""
_PAGE = 100

TEMPLATES = [
    types.ResourceTemplate(
        name="history",
        uri_template="sage://history/{agent}",
        description="The latest part of an agent's conversation.",
        mime_type="text/plain",
    ),
    types.ResourceTemplate(
        name="result",
        uri_template="sage://result/{task}",
        description="A task's output, finished or not.",
        mime_type="text/plain",
    ),
]
_TRACE = types.Resource(
    name="trace",
    uri="sage://trace",
    description="Who lately asked whom for what, how long it took and what it cost.",
    mime_type="application/jsonl",
)


def listing(caller: Caller, cursor: str | None) -> types.ListResourcesResult:
    """The trace, and each agent's history. A cursor is the last name that was listed."""
    names = [name for name in caller.home.names() if name > (cursor or "")]
    histories = [
        types.Resource(name=f"{name} history", uri=f"sage://history/{name}", mime_type="text/plain")
        for name in names[:_PAGE]
    ]
    return types.ListResourcesResult(
        resources=histories if cursor else [_TRACE, *histories],
        next_cursor=names[_PAGE - 1] if len(names) > _PAGE else None,
    )


async def read(caller: Caller, uri: str) -> types.ReadResourceResult:
    try:
        text = await _text(caller, uri)
    except SageError as error:
        raise MCPError(types.INVALID_PARAMS, for_model(str(error)), {"uri": uri}) from error
    kind = _TRACE.mime_type if uri == _TRACE.uri else "text/plain"
    return types.ReadResourceResult(
        contents=[types.TextResourceContents(uri=uri, mime_type=kind, text=text)]
    )


async def _text(caller: Caller, uri: str) -> str:
    match uri.split("/", 3):
        case ["sage:", "", "trace"]:
            entries = (await call_async(caller, "trace", {"limit": 200}))["entries"]
            return "".join(orjson.dumps(each).decode() + "\n" for each in entries)
        case ["sage:", "", "history", agent]:
            page = await call_async(caller, "peek", {"agent": agent, "limit": 200})
            return "".join(map(Transcript().feed, page["events"]))[-ROOM:]
        case ["sage:", "", "result", task_id]:
            shown = await call_async(caller, "result", {"task": task_id})
            task = Task(AgentDir(caller.home, shown["agent"]), task_id)
            rest = task.file("result") if shown["status"] in FINAL else task.folder.history
            return clipped(shown["output"], ROOM, rest)
    known = ", ".join(each.uri_template for each in TEMPLATES)
    raise SageError(f"there is no resource {uri[:80]!r}; read {known} or {_TRACE.uri}")
