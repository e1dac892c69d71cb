"""Running the user's hooks, in a process that is no task's: an event at a time, in order."""

import logging
import os

import anyio
import orjson

from sage_core.api.reporting import notices
from sage_core.base.errors import SageError, explain
from sage_core.execution import environment
from sage_core.process import reaper
from sage_core.process.spawner import Spawner
from sage_core.protocol.hooks import Hook, occasion_of
from sage_core.protocol.report import HookEvent
from sage_core.store import trace
from sage_core.store.home import Home

logger = logging.getLogger(__name__)


def run_owed(home: Home, lock: int) -> None:
    """Go on to the end of the trace. `lock` makes this the only such process, until then."""
    try:
        for entry in trace.owed_to_hooks(home, lock):
            if not (occasion := occasion_of(entry)):
                continue
            config = home.config()
            if wanting := [hook for hook in config.hooks if occasion in hook.on]:
                event = notices.of_entry(home, occasion, entry)
                anyio.run(_run_all, home, environment.for_hook(home, config), wanting, event)
    except (SageError, OSError) as error:
        logger.info(f"the hooks must wait: {explain(error)}")


async def _run_all(home: Home, env: dict[str, str], hooks: list[Hook], event: HookEvent) -> None:
    async with anyio.create_task_group() as group:
        for hook in hooks:
            group.start_soon(_run, home, env, hook, event)


async def _run(home: Home, env: dict[str, str], hook: Hook, event: HookEvent) -> None:
    mark, about = os.urandom(12).hex(), f"on {event['event']}, the hook `{hook.run}`"
    line = orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)
    spawner = Spawner(home.path, env | {reaper.MARK: mark})
    try:
        with anyio.fail_after(hook.timeout):
            await spawner.capture(["bash", "-c", f"exec >/dev/null\n{hook.run}"], line)
    except TimeoutError:
        await anyio.to_thread.run_sync(reaper.end, [mark])
        logger.info(f"{about} was ended after {hook.timeout:g} seconds")
    except SageError as error:
        logger.info(f"{about} failed: {error}")
