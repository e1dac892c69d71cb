"""Waiting for tasks through the requests that they make."""

from collections.abc import AsyncIterator
from typing import Literal

import anyio

from sage_core.api.client import Client
from sage_core.api.verbs.wait import wait
from sage_core.protocol.requests import RequestRecord
from sage_core.protocol.results import TaskView, Waited
from sage_core.protocol.tasks import FINAL

Mode = Literal["all", "any"]


async def waits(
    client: Client,
    tasks: list[str] | None,
    agents: list[str] | None,
    mode: Mode,
    timeout: float | None,
) -> AsyncIterator[Waited]:
    deadline = None if timeout is None else anyio.current_time() + timeout
    while True:
        left = None if deadline is None else max(0, deadline - anyio.current_time())
        answer = await client.call_async(wait, tasks=tasks, agents=agents, mode=mode, timeout=left)
        yield answer
        if is_over(answer, mode):
            return
        tasks, agents = [task["id"] for task in answer["tasks"]], None


def is_over(answer: Waited, mode: Mode | None) -> bool:
    """Whether `wait` returned for good, and not only for a request."""
    ended = [task["status"] in FINAL for task in answer["tasks"]]
    return answer["timed_out"] or all(ended) or (mode == "any" and any(ended))


def open_requests(tasks: list[TaskView]) -> list[RequestRecord]:
    """What these tasks, and those that they delegated, are waiting for."""
    asked = (request for task in tasks for request in task["requests"])
    return list({each["id"]: each for each in asked if not each["answer"]}.values())
