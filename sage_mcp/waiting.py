"""`wait`: with progress, a line on each agent that is still at work, and approvals."""

import anyio

from sage_core.api.caller import Caller
from sage_core.api.dispatch import call_async
from sage_core.base.json import Json
from sage_core.base.text import preview
from sage_core.history import log
from sage_core.protocol.tasks import FINAL
from sage_core.store.home import AgentDir
from sage_mcp import replies
from sage_mcp.client import Client
from sage_mcp.person import Person
from sage_mcp.tools import PATIENCE

_HEARTBEAT = 2


async def wait(caller: Caller, client: Client, person: Person, arguments: Json) -> Json:
    patience = arguments.get("timeout", PATIENCE - 1)  # a second to spare, for the reply
    deadline = anyio.current_time() + patience
    await person.hear(client)
    async with anyio.create_task_group() as group:
        group.start_soon(_report_progress, client, patience)
        answer = await _until_news(caller, client, person, arguments, deadline)
        group.cancel_scope.cancel()
    for task in answer["tasks"]:
        if task["status"] == "running":
            task["doing"] = _latest_line(AgentDir(caller.home, task["agent"]))
    return answer | {"hint": _hint(caller, answer)}


async def _until_news(
    caller: Caller, client: Client, person: Person, arguments: Json, deadline: float
) -> Json:
    """Wait on through the requests that the person can be asked about: they are not the model's."""
    while True:
        left = max(0, deadline - anyio.current_time())
        answer = await call_async(caller, "wait", arguments | {"timeout": left})
        own, others = _requests(caller, answer)
        if not (others and client.shows_forms) or caller.agent:  # nobody sits at an agent's CLI
            return answer
        person.ask(client, others)
        ended = any(task["status"] in FINAL for task in answer["tasks"])
        if own or answer["timed_out"] or (ended and arguments.get("mode") == "any"):
            return answer
        arguments = arguments | {"tasks": [task["id"] for task in answer["tasks"]], "agents": []}


def _requests(caller: Caller, answer: Json) -> tuple[list[Json], list[Json]]:
    """The open requests that the caller may allow, and those that it may not."""
    own: list[Json] = []
    others: list[Json] = []
    remote = caller.agent and not caller.home.find(caller.agent)  # only its runner knows its rights
    for task in answer["tasks"]:
        for request in task["requests"]:
            if not request["answer"]:
                may = remote or caller.may_allow(request)
                (own if may else others).append(request)
    return own, others


def _hint(caller: Caller, answer: Json) -> str:
    own, others = _requests(caller, answer)
    if own:
        return f"Answer {own[0]['id']} with `approve`, then `wait` again."
    if others:
        return (
            f"Only a person can allow {others[0]['id']}: ask the user to run "
            f"`sage approve {others[0]['id']}`, or deny it with `approve`. Then `wait` again."
        )
    return "The tasks go on: `wait` again." if answer["timed_out"] else ""


async def _report_progress(client: Client, patience: float) -> None:
    waited = 0
    while True:
        await anyio.sleep(_HEARTBEAT)
        waited += _HEARTBEAT
        await client.session.report_progress(waited, None, f"waited {waited} of {patience:.0f} s")


def _latest_line(folder: AgentDir) -> str:
    """Not from `peek`, which also looks for changed files, and so may take long."""
    shown = replies.lines(log.read(folder.history, None, 5, 8000).events)
    return preview(shown[-1]["text"].strip().rpartition("\n")[2]) if shown else ""
