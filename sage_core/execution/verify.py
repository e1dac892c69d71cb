"""Running a task's `verify` command."""

from sage_core.execution import setup
from sage_core.execution.executor import Location
from sage_core.runtime import Channel
from sage_core.store.settings import Settings

_KEPT = 8000
"""Characters kept from the end of its output, where test runners sum up."""


async def run(
    command: str, agent: str, settings: Settings, location: Location, channel: Channel | None = None
) -> tuple[bool, str]:
    """Whether it passed, and what it printed."""
    output = ""
    async with (
        setup.spawner(agent, settings, location, channel) as spawner,
        spawner.spawn(["bash", "-c", f"exec 2>&1\n{command}"]) as child,
    ):
        child.close_stdin()
        async for text in child.text():
            output = (output + text)[-_KEPT:]
        passed = await child.wait() == 0
        output += child.stderr
    if not passed and spawner.sandbox and (blocked := spawner.sandbox.explain(output)):
        output += f"\n[{blocked}]"
    return passed, output
