"""Running a task's `verify` command."""

from pathlib import Path

from sage_core.process.spawner import Spawner

_KEPT = 8000
"""Characters kept from the end of its output, where test runners sum up."""


async def run(command: str, workdir: Path, env: dict[str, str]) -> tuple[bool, str]:
    """Whether it passed, and what it printed."""
    output = ""
    async with Spawner(workdir, env).spawn(["bash", "-c", f"exec 2>&1\n{command}"]) as child:
        child.close_stdin()
        async for text in child.text():
            output = (output + text)[-_KEPT:]
        return await child.wait() == 0, output + child.stderr
