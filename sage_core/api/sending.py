"""Making a message and getting it into an agent's queue, for every verb that gives work."""

from contextlib import suppress

from sage_core.api import references
from sage_core.api.caller import Caller
from sage_core.base.errors import Option, SageError, UsageError
from sage_core.base.json import Json
from sage_core.base.text import preview
from sage_core.protocol.tasks import Message, text_of
from sage_core.store import delegation, drops, idempotency, inbox, spend, stopping, supervisor
from sage_core.store.home import AgentDir
from sage_core.store.images import save as save_images
from sage_core.store.settings import Settings
from sage_core.store.task import Task, new_id, now
from sage_core.store.transaction import transaction

RETRIES = 2

_INCIDENTAL = {"id", "ts", "from", "door", "parent", "verify_asks"}
"""What may differ between two messages that ask for the same work."""


def compose(
    caller: Caller,
    text: str,
    verify: str | None = None,
    retries: int = RETRIES,
    after: list[str] | None = None,
    timeout: float | None = None,
) -> Message:
    """A message, with all that can be checked before there is an agent to take it."""
    if not text.strip():
        raise UsageError("the message is empty", hint="say what the agent should do")
    drops.check_size(len(text.encode()), caller.home.config().limits.message_bytes)
    message: Message = {"id": new_id(), "from": caller.name, "payload": {"text": text}, "ts": now()}
    message["door"] = caller.door
    if verify:
        unvouched = not caller.rights().may_run(verify)
        message |= {"verify": verify, "retries": retries, "verify_asks": unvouched}
    if timeout:
        message["timeout"] = timeout
    if after:
        message["after"] = [_awaitable(caller, given).id for given in after]
    if caller.own and (current := Task.current(caller.own)):
        message["parent"] = current.id
    return message


def add_plan_and_images(
    caller: Caller, message: Message, to: Settings, *, plan: bool, attachments: list[Json] | None
) -> dict[str, bytes]:
    """Add what only some runtimes can take. Returns the images, for `deliver` to store."""
    from sage_core.api import attachments as attached
    from sage_core.api import images
    from sage_core.execution import registry

    wanted = attached.images(attachments)
    if not (plan or wanted):
        return {}
    runtime = registry.load(to.runtime, caller.home, caller.home.config())
    runtime.check_task(plan=plan, images=any("data" in each for each in wanted))
    if plan:
        message["plan"] = True
    loaded = images.load(caller, wanted) if runtime.capabilities.kind != "script" else {}
    if loaded:
        message["images"] = list(loaded)
    return loaded


def building_on(caller: Caller, folder: AgentDir, message: Message, given: list[str]) -> Message:
    """The message for a task that comes after these, and starts from their code."""
    from sage_core.api.landing import building

    earlier = [_awaitable(caller, each).id for each in given]
    building.check(folder, earlier)
    after = list(dict.fromkeys([*message.get("after", []), *earlier]))
    return message | {"after": after, "builds_on": earlier}


def deliver(
    caller: Caller,
    folder: AgentDir,
    message: Message,
    key: idempotency.Key | None = None,
    images: dict[str, bytes] | None = None,
) -> Task:
    """Post a message and wake its agent, unless this key has posted it already."""
    key = key or idempotency.Key()
    task = Task(folder, key.earlier.get("task") or message["id"])
    if task.exists():
        _check_same(task, message)
    else:
        spend.check_budget(folder)
    if caller.own:
        delegation.record(caller.own, task)
    with transaction(folder) as tx:
        if not task.exists():
            if caller.own:
                stopping.check_not_restarting(caller.own)
            supervisor.release(tx)
            key.reserve(folder.name, task.id)
            if images:
                save_images(folder, images)
            inbox.post(tx, {**message, "id": task.id})
        with suppress(OSError):  # the task is queued, and the next look at it starts a runner
            if folder.has("runtime.json") and supervisor.has_work(folder):
                supervisor.wake(tx)
    if caller.task and folder.descends_from(caller.name) and delegation.was_stopped(caller.task):
        stopping.cancel([task], f"the task that sent it, {caller.task.id}, was stopped")
    return task


def _awaitable(caller: Caller, given: str) -> Task:
    earlier = references.task(caller.home, given)
    caller.check_sees(earlier.folder)
    if caller.own and not earlier.is_finished():
        from sage_core.store.waits import check_upwards

        check_upwards(caller.own, earlier.folder)
    return earlier


def _check_same(earlier: Task, message: Message) -> None:
    """An earlier task must not pass for the answer to another question."""
    with earlier.folder.lock():
        first = earlier.message()
    fields = sorted((first.keys() | message.keys()) - _INCIDENTAL)
    changed = [field for field in fields if first.get(field) != message.get(field)]
    if first and changed:
        what = "text" if "payload" in changed else changed[0]
        raise SageError(
            f"that key was used for {earlier.id} ({preview(text_of(first), 40)!r}), "
            f"whose {what} differs, so nothing was sent",
            code="conflict",
            hint=["give new work a new ", Option("key")],
        )
