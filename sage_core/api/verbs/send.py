"""Giving an agent a task."""

import json
from contextlib import suppress
from typing import Annotated

from sage_core.api import views
from sage_core.api.arguments import After, AgentName, Attachments, Key, Retries, Timeout, Verify
from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base.errors import SageError, UsageError
from sage_core.base.json import Json
from sage_core.store import idempotency, inbox, supervisor
from sage_core.store.home import AgentDir
from sage_core.store.task import Task, new_id, now

RETRIES = 2


@verb(targets=["agent"], needs=Right.COMMAND)
def send(
    caller: Caller,
    *,
    agent: AgentName,
    text: Annotated[str, "What to do."],
    verify: Verify = None,
    retries: Retries = RETRIES,
    after: After = None,
    timeout: Timeout = None,
    key: Key = None,
    attachments: Attachments = None,
    as_payload: Annotated[bool, "If the text is a JSON object, make that the payload."] = False,
) -> Json:
    """Queue a task for an agent, and return at once."""
    home = caller.home
    folder = home.find(agent)
    settings = folder and folder.settings()  # damage is told to the sender, not left to the task
    if attachments and settings:
        from sage_core.api.attachments import added

        text = added(text, attachments, caller.folder, settings)
    message = compose(caller, text, verify, retries, after, timeout)
    if as_payload:
        with suppress(ValueError, RecursionError):
            if (payload := json.loads(text)) and isinstance(payload, dict):
                message["payload"] = payload
    if not folder:  # the dispatcher lets only the person's name through
        folder = home.mailbox(None)
    with idempotency.held(home.mailbox(caller.agent), agent, key) as reservation:
        return views.task(deliver(caller, folder, message, reservation))


def compose(
    caller: Caller,
    text: str,
    verify: str | None,
    retries: int,
    after: list[str] | None,
    timeout: float | None,
) -> Json:
    """A message, with all that can be checked before there is an agent to take it."""
    if not text.strip():
        raise UsageError("the message is empty; say what the agent should do")
    inbox.check_size(len(text.encode()), caller.home.config().limits.message_bytes)
    message: Json = {"id": new_id(), "from": caller.name, "payload": {"text": text}, "ts": now()}
    if verify:
        unvouched = not caller.rights().may_run(verify)
        message |= {"verify": verify, "retries": retries, "verify_asks": unvouched}
    if timeout:
        message["timeout"] = timeout
    for task_id in after or ():
        earlier = Task.named(caller.home, task_id)
        caller.check_sees(earlier.folder)
        if caller.own and not earlier.is_finished():
            from sage_core.store.waits import check_upwards

            check_upwards(caller.own, earlier.folder)
        message["after"] = after
    if caller.own and (current := Task.current(caller.own)):
        message["parent"] = current.id
    return message


def deliver(caller: Caller, folder: AgentDir, message: Json, key: idempotency.Key) -> Task:
    """Post a message and wake its agent, unless this key has posted one already."""
    from sage_core.store import delegation, spend, stopping

    task = Task(folder, key.earlier.get("task") or message["id"])
    if caller.own:
        delegation.record(caller.own, task)
    with folder.lock():
        if not task.exists():
            if spent := spend.overrun(folder):
                raise SageError(spent[1])
            if caller.own:
                stopping.check_not_restarting(caller.own)
            key.reserve(folder.name, task.id)
            supervisor.release(folder)
            inbox.post(folder, message | {"id": task.id})
        with suppress(OSError):  # the task is queued, and the next look at it starts a runner
            if folder.has("runtime.json") and supervisor.has_work(folder):
                supervisor.wake(folder)
    return task
