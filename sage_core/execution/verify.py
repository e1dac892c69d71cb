"""Running a task's `verify` command."""

from sage_core.execution import environment
from sage_core.execution.executor import Location
from sage_core.process import reaper
from sage_core.process.spawner import Spawner

_KEPT = 8000
"""Characters kept from the end of its output, where test runners sum up."""


async def run(command: str, agent: str, location: Location) -> tuple[bool, str]:
    """Whether it passed, and what it printed."""
    env = await environment.for_turn(location.home, location.config, agent, location.workdir)
    spawner, output = Spawner(location.workdir, env | {reaper.MARK: location.mark}), ""
    async with spawner.spawn(["bash", "-c", f"exec 2>&1\n{command}"]) as child:
        child.close_stdin()
        async for text in child.text():
            output = (output + text)[-_KEPT:]
        return await child.wait() == 0, output + child.stderr
