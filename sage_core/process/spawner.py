"""The one place where an agent's processes start.

Its runtime, its tools, its filter, `verify`, `activate` and `worktree_setup` all come through
here, so whatever confines a `Spawner` confines them all.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

import anyio

from sage_core.process import children
from sage_core.process.children import GRACE, LINE_LIMIT, Child

__all__ = ["GRACE", "Child", "Spawner"]


@dataclass(frozen=True)
class Spawner:
    workdir: Path
    env: Mapping[str, str]
    line_limit: int = LINE_LIMIT

    def spawn(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, *, log: bool = False
    ) -> AbstractAsyncContextManager[Child]:
        """Run a program for the length of the block, with `env` added to the environment."""
        merged = {**self.env, **(env or {})}
        return children.spawn(
            argv, cwd=self.workdir, env=merged, line_limit=self.line_limit, log=log
        )

    async def capture(self, argv: Sequence[str], stdin: str = "") -> str:
        """What a program prints for this input. A non-zero exit is an error."""
        async with self.spawn(argv) as child, anyio.create_task_group() as group:

            async def feed() -> None:
                await child.send(stdin)
                child.close_stdin()

            group.start_soon(feed)
            output = "".join([piece async for piece in child.text()])
            await child.check()
        return output
