# mypy: allow-untyped-calls
"""A slot on a worker, won from the scheduler, and the bytes to and from the process there.

They pass through the scheduler, so the user's machine need not be able to reach any worker.
"""

import logging
import math
import operator
import os
import pkgutil
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple

import anyio
from dask.task_spec import Task
from distributed import Client, Future
from distributed.versions import VersionMismatchWarning

from sage_core.base.errors import SageError, explain
from sage_core.base.json import Json
from sage_core.cluster import connection, worker
from sage_core.store.config import Cluster
from sage_core.store.home import Home

logger = logging.getLogger(__name__)

_CHUNK = 4 << 20
_REVIEW = 0.5
"""Seconds between looks at the workers, for a turn that waits for a slot."""


class SlotRequest(NamedTuple):
    agent: str
    runtime: str
    home: str | None
    """The store of the worker that had the agent's last turn."""
    must_return: bool
    """Whether to wait for that worker when it is busy and another is free."""


class Slot:
    def __init__(self, client: Client, task: Future[None], address: str, home: str) -> None:
        self.home = home
        self._client = client
        self._task = task
        self._address = address
        self._unsent = bytearray()
        self._due = anyio.Event()

    def send(self, data: bytes) -> None:
        self._unsent += data
        self._due.set()

    async def keep_sending(self) -> None:
        while True:
            await self._due.wait()
            self._due = anyio.Event()
            while chunk := bytes(self._unsent[:_CHUNK]):
                del self._unsent[:_CHUNK]
                if not await self._run(worker.write, chunk):
                    self._task.release()  # which ends `receive`
                    return

    async def receive(self) -> bytes:
        """The next bytes, or none if the worker, the process or the scheduler is lost."""
        return bytes(await self._run(worker.read) or b"")

    async def free_slot(self) -> None:
        """Let the worker take another turn beside this one, which only waits."""
        await self._run(worker.free_slot)

    async def _run(self, function: Callable[..., Any], *arguments: object) -> Any:
        with suppress(Exception):  # Dask has many ways to say that the other end has gone
            at = self._address
            return (await self._client.run(function, self._task.key, *arguments, workers=[at]))[at]
        return None


@asynccontextmanager
async def reserve(
    address: str, home: Home, cluster: Cluster, wanted: SlotRequest
) -> AsyncIterator[Slot]:
    """Wait for a slot, and hold it for the length of the block."""
    security = await connection.greet(address, home, cluster)
    warnings.simplefilter("ignore", VersionMismatchWarning)  # those that matter are checked
    client = Client(
        address,
        security=security,
        timeout=connection.PATIENCE,
        asynchronous=True,
        set_as_default=False,
    )
    logger.info(f"waiting for a free slot at {address}")
    try:
        try:
            slot = await _await_slot(await client, address, wanted)
        except OSError as error:
            raise SageError(f"the scheduler at {address} has gone; start it again") from error
        yield slot
    finally:
        with anyio.move_on_after(1, shield=True), suppress(Exception):
            await client.close()


async def _await_slot(client: Client, address: str, wanted: SlotRequest) -> Slot:
    announce, announcements = anyio.create_memory_object_stream[Json](math.inf)
    client.subscribe_topic(client.id, lambda event: announce.send_nowait(event[1]))
    task, asked, prefers_home = None, None, True
    while True:
        able = await _able(client, address, wanted.runtime)
        needs = [connection.SLOTS + connection.release(), connection.RUNTIME + wanted.runtime]
        at_home = [at for at, home in able.items() if home == wanted.home]
        if task and prefers_home and at_home and not wanted.must_return:
            prefers_home = await _has_room(client, at_home, task)
        if prefers_home and at_home:
            needs.append(f"{connection.HOME}{wanted.home}")
        if needs != asked:
            if task:
                task.release()
            task, asked = _submit(client, wanted.agent, needs), needs
        assert task
        with anyio.move_on_after(_REVIEW):
            async for news in announcements:
                if news.get("started") == task.key:
                    if news["at"] not in able:
                        able = await _able(client, address, wanted.runtime)
                    return Slot(client, task, news["at"], able.get(news["at"], ""))
        if task.status == "error":
            raise SageError(f"a worker could not start the turn: {explain(await task.exception())}")
        if task.cancelled():
            raise SageError(f"the scheduler at {address} dropped the turn before it began")


def _submit(client: Client, agent: str, needs: list[str]) -> Future[None]:
    """Workers limit their slots by threads, so a task uses up none of the resources it needs."""
    key = connection.TASK + os.urandom(16).hex()
    hold = Task(None, pkgutil.resolve_name, f"{worker.__name__}:hold")  # the scheduler has no sage
    arguments = (hold, key, client.id, agent)
    return client.submit(operator.call, *arguments, key=key, resources=dict.fromkeys(needs, 0))


async def _has_room(client: Client, workers: list[str], task: Future[None]) -> bool:
    """Whether one of these has a slot for the task, however slow it is to take it up."""
    tasks, slots = await client.processing(), await client.nthreads()
    return any(len({*tasks.get(at, ())} - {task.key}) < slots.get(at, 0) for at in workers)


async def _able(client: Client, address: str, runtime: str) -> dict[str, str]:
    """The store of each worker that can run the runtime, by its address. There is at least one."""
    if not client.scheduler:
        raise ConnectionError
    workers = (await client.scheduler.identity(n_workers=-1))["workers"]
    able, releases, runtimes = {}, set[str](), set[str]()
    for at, each in workers.items():
        release, offered, store = (
            [name.removeprefix(kind) for name in each["resources"] if name.startswith(kind)]
            for kind in (connection.SLOTS, connection.RUNTIME, connection.HOME)
        )
        runtimes.update(offered)
        if runtime in offered:
            releases.update(release)
            if release == [connection.release()]:
                able[at] = store[0]
    if able:
        return able
    if releases:
        raise SageError(
            f"the workers for {runtime} at {address} have {' or '.join(sorted(releases))}, and "
            f"this machine has {connection.release()}; install the same versions on both"
        )
    others = f" (they have {', '.join(sorted(runtimes))})" if runtimes else ""
    raise SageError(
        f"no worker at {address} has the runtime {runtime}{others}; "
        f"run `sage worker {address}` on a machine that has it"
    )
