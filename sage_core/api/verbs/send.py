"""Giving an agent a task."""

import json
from typing import TYPE_CHECKING, Annotated

from sage_core.api import views
from sage_core.api.arguments import (
    After,
    AgentName,
    Attachments,
    BuildsOn,
    Key,
    Plan,
    Retries,
    Timeout,
    Verify,
)
from sage_core.api.caller import Caller
from sage_core.api.sending import RETRIES, add_plan_and_images, building_on, compose, deliver
from sage_core.api.verb import Right, verb
from sage_core.base.errors import UsageError
from sage_core.base.json import TOO_DEEP, Json, is_deep
from sage_core.store import idempotency

if TYPE_CHECKING:
    from sage_core.protocol.results import TaskView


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
    plan: Plan = False,
    builds_on: BuildsOn = None,
    as_payload: Annotated[bool, "If the text is a JSON object, make that the payload."] = False,
) -> "TaskView":
    """Queue a task for an agent, and return at once."""
    home = caller.home
    to_person = home.is_person(agent)
    folder = home.mailbox(None) if to_person else home.folder(agent)
    settings = None if to_person else folder.settings()  # damage is told now, to the sender
    if attachments and settings:
        from sage_core.api.attachments import added

        text = added(text, attachments, caller.folder, settings)
    message = compose(caller, text, verify, retries, after, timeout)
    if builds_on:
        message = building_on(caller, folder, message, builds_on)
    if as_payload and (payload := _as_object(text)):
        message["payload"] = payload
    images = {}
    if settings and (plan or attachments):
        images = add_plan_and_images(caller, message, settings, plan=plan, attachments=attachments)
    with idempotency.held(home.mailbox(caller.agent), agent, key) as reservation:
        return views.task(deliver(caller, folder, message, reservation, images))


def _as_object(text: str) -> Json | None:
    try:
        value = json.loads(text)
        too_deep = is_deep({"payload": value})
    except RecursionError:
        value, too_deep = None, True
    except ValueError:
        return None
    if too_deep:
        raise UsageError(f"the payload is {TOO_DEEP}", hint="flatten it, or send it as text")
    return value if isinstance(value, dict) else None
