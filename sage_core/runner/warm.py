"""When the agent's session stays open, from turn to turn and from task to task."""

import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

import anyio

from sage_core.base.errors import SageError
from sage_core.execution.local import LocalExecutor
from sage_core.execution.registry import Runtime
from sage_core.history import log
from sage_core.store import sessions, wakeups
from sage_core.store.config import Config, Limits
from sage_core.store.home import AgentDir
from sage_core.store.settings import Settings

logger = logging.getLogger(__name__)


class _Basis(NamedTuple):
    """All that a session was opened with. A turn that wants anything else needs another."""

    settings: Settings
    instructions: str
    runtime: object
    config: object
    budgets: object


def _seen_by_runtime(settings: Settings) -> Settings:
    return settings._replace(
        allow=[], verify=None, fallback=None, on_limit=None, parent=None, worktree=None
    )


class WarmSession:
    def __init__(self, folder: AgentDir, executor: LocalExecutor) -> None:
        self.executor = executor
        self._folder = folder
        self._basis: _Basis | None = None
        self._cursor = ""
        self._expires = 0.0
        self._in_use = anyio.Lock(fast_acquire=True)

    async def resume(
        self, runtime: Runtime, settings: Settings, instructions: str, config: Config
    ) -> bool:
        """Whether the coming turn can go on in the open session. If not, that is closed."""
        if not (runtime.open_session or self.executor.has_session):
            return False
        basis = _Basis(
            _seen_by_runtime(settings),
            instructions if runtime.capabilities.instructions else "",
            (runtime.name, runtime.options, runtime.source),
            (config.activate, config.path, config.limits.event_bytes, config.sandbox),
            [each.setting("budget_usd") for each in self._folder.lineage()],
        )
        if basis != self._basis:
            await self.close("its settings have changed")
        elif not self.executor.is_warm:
            await self.close("its program has ended")
        elif self.executor.has_outdated_sandbox:
            await self.close("a file that its sandbox guards has been replaced")
        self._basis = basis
        return self.executor.is_warm

    async def close(self, why: str) -> None:
        if self.executor.has_session:
            logger.info(f"the session is closed: {why}")
            await self.executor.close()

    async def close_idle(self, why: str) -> None:
        async with self._in_use:
            await self.close(why)

    @asynccontextmanager
    async def in_use(self, limits: Limits) -> AsyncIterator[None]:
        """For the length of a task. The session that it leaves open is idle after that."""
        async with self._in_use:
            if self.executor.has_session:
                await self._review()
                sessions.unmark_idle(self._folder)
            try:
                yield
            finally:
                if self.executor.has_session:
                    self._cursor = log.end(self._folder.history)
                    self._expires = time.monotonic() + limits.warm_seconds
                    with suppress(OSError):  # without its file, it is soon closed
                        sessions.mark_idle(self._folder, limits.warm)

    async def watch(self) -> None:
        """Close an idle session that is no longer wanted, whatever the runner is waiting for."""
        while True:
            await anyio.sleep(wakeups.RESCAN)
            async with self._in_use:
                await self._review()
                self.executor.show_background()

    async def _review(self) -> None:
        if self.executor.has_session and (why := self._reason_to_close()):
            await self.close(why)

    def _reason_to_close(self) -> str | None:
        if not self.executor.is_warm:
            return "its program has ended"
        if time.monotonic() > self._expires:
            return "it has been idle for limits.warm_seconds"
        if not sessions.may_idle(self._folder):
            return "it is the oldest of more than limits.warm"
        if log.end(self._folder.history) != self._cursor:
            return "the history has been changed"
        with suppress(SageError, OSError):
            if self._basis and _seen_by_runtime(self._folder.settings()) == self._basis.settings:
                return None
        return "its settings have changed"
