"""The runner's side of a turn that a worker performs."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import anyio
from anyio.to_thread import run_sync

from sage_core.base import files
from sage_core.base.errors import ResumeLost, SageError
from sage_core.base.json import Json
from sage_core.cluster import checks
from sage_core.cluster.rpc import Peer
from sage_core.cluster.sync.origin import Origin, fingerprint
from sage_core.execution.executor import Assignment, Location
from sage_core.execution.registry import Runtime
from sage_core.git.repo import listed
from sage_core.protocol import events
from sage_core.protocol.events import Event
from sage_core.runtime import Channel, Request
from sage_core.store.home import AgentDir

logger = logging.getLogger(__name__)

if TYPE_CHECKING:
    from sage_core.cluster.slot import Slot

_PARTING = 10.0
"""Seconds that a stopped turn gets to end its processes and send its files."""
_REST = 1.0
"""Seconds between the exchanges of files that tool calls cause."""


class ClusterExecutor:
    """Each turn has a session of its own, on whichever worker has a slot for it."""

    async def run_turn(
        self, runtime: Runtime, assignment: Assignment, location: Location, channel: Channel
    ) -> None:
        name, settings, cluster = assignment.agent, assignment.settings, location.config.cluster
        folder = AgentDir(location.home, name)
        address = checks.address(str(settings.cluster), cluster)
        origin = await run_sync(Origin, folder, location.workdir)
        from sage_core.cluster import slot

        last = files.read_text(folder / "run/worker") or None
        agent = f"{name}-{fingerprint(folder.path, settings.created, location.workdir)}"
        wanted = slot.SlotRequest(agent, runtime.name, last, must_return=bool(assignment.resume))
        async with slot.reserve(address, location.home, cluster, wanted) as reserved:
            logger.info(f"the turn runs on {reserved.home}")
            if assignment.resume and reserved.home != last:
                raise ResumeLost(f"the worker that holds the conversation, {last}, is away")
            files.write(folder / "run/worker", reserved.home)
            await _RemoteTurn(reserved, origin, channel).perform(assignment)


class _RemoteTurn:
    def __init__(self, slot: "Slot", origin: Origin, channel: Channel) -> None:
        self._slot = slot
        self._origin = origin
        self._channel = channel
        self._peer = Peer(slot.send, f"the connection to the worker {slot.home} was lost")
        self._exchanging = anyio.Lock()
        self._tool_used = anyio.Event()

    async def perform(self, assignment: Assignment) -> None:
        line = anyio.CancelScope(shield=True)  # a stopped turn still has its files to send
        async with anyio.create_task_group() as group:
            group.start_soon(self._converse, line)
            try:
                await self._send_files()
                await self._work(assignment)
            finally:
                line.cancel()

    async def _converse(self, line: anyio.CancelScope) -> None:
        functions: dict[str, Callable[..., Any]] = {
            "emit": self._emit,
            "ask": lambda request: self._channel.ask(Request(**request)),
            "request": self._request,
            "call": self._call,
            "next_steer": self._channel.next_steer,
            "steer_heard": self._channel.steer_heard,
        }
        with line:
            async with anyio.create_task_group() as group:
                group.start_soon(self._slot.keep_sending)
                group.start_soon(self._follow_tools)
                await self._peer.serve(self._slot.receive, functions)

    async def _request(self, request: Json) -> Json:
        return vars(await self._channel.request(Request(**request)))

    async def _send_files(self) -> None:
        origin = self._origin
        has = await self._peer.call("open", await run_sync(origin.describe), str(origin.repo.root))
        data, cut = await run_sync(origin.first_pack, *has)
        logger.info(f"{len(data):,} bytes of git data go to the worker")
        await self._peer.call("check_out", data, cut)

    async def _work(self, assignment: Assignment) -> None:
        try:
            await self._peer.call("perform", assignment._asdict())
        finally:
            stopped = anyio.current_effective_deadline() <= anyio.current_time()
            with anyio.move_on_after(_PARTING if stopped else math.inf, shield=True):
                if stopped:
                    await self._peer.call("settle")
                if left_out := await self._exchange(last=True):
                    notice = f"git cannot carry {listed(left_out)}, which stays on the worker"
                    self._channel.emit(events.error(notice))

    async def _exchange(self, *, last: bool = False) -> list[str]:
        """Give each side the other's changes. Return the paths that cannot leave the worker."""
        origin = self._origin
        async with self._exchanging:
            tree, data, left_out, stderr = await self._peer.call("report", origin.shared)
            if stderr:
                logger.info(stderr.decode(errors="replace").rstrip("\n"))
            merged, conflicts = await run_sync(origin.merge_in, tree, data)
            if conflicts:
                notice = f"{listed(conflicts)} changed both here and on the worker, and conflicts"
                self._channel.emit(events.error(notice))
            if merged != tree and not last:
                await self._peer.call("update", merged, await run_sync(origin.changes_to, merged))
                origin.shared = merged
        return list(left_out)

    async def _follow_tools(self) -> None:
        """So that `diff` shows the work as it goes, and a lost worker takes little with it."""
        while True:
            await self._tool_used.wait()
            self._tool_used = anyio.Event()
            with suppress(SageError, OSError):  # a file may vanish as it is read
                await self._exchange()
            await anyio.sleep(_REST)

    def _emit(self, event: Event) -> None:
        self._channel.emit(event)
        if event["type"] == "tool_result":
            self._tool_used.set()

    async def _call(self, verb: str, arguments: Json) -> Json:
        """A child must see its parent's files, and the parent what the child has done to them."""
        await self._exchange()
        if verb == "wait":
            await self._slot.free_slot()
        answer = await self._channel.call(verb, arguments)
        with suppress(SageError):  # the call has taken effect, so it must not seem to have failed
            await self._exchange()
        return answer
