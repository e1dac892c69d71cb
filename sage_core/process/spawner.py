"""The one place where an agent's processes start.

Its runtime, its tools, its filter, `verify`, `activate` and `worktree_setup` all come through
here, so whatever confines a `Spawner` confines them all.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

import anyio

from sage_core.process import children
from sage_core.process.children import GRACE, LINE_LIMIT, Child

if TYPE_CHECKING:
    from sage_core.protocol.hosts import Host

__all__ = ["GRACE", "Child", "Confinement", "Launch", "Spawner"]


class Launch(NamedTuple):
    argv: Sequence[str]
    env: Mapping[str, str]
    pass_fds: Sequence[int] = ()


class Confinement(Protocol):
    """A sandbox, as those who start processes see it."""

    def launch(
        self, argv: Sequence[str], env: Mapping[str, str]
    ) -> AbstractAsyncContextManager[Launch]:
        """How to start a program inside. It has the network for the length of the block."""

    async def permit(self, host: "Host") -> bool:
        """Whether a host may be reached. It may have to ask."""

    def explain(self, output: str) -> str | None:
        """What it blocked, if a command's output shows that, and what would allow it."""


@dataclass(frozen=True)
class Spawner:
    workdir: Path
    env: Mapping[str, str]
    sandbox: Confinement | None = None
    line_limit: int = LINE_LIMIT

    @asynccontextmanager
    async def spawn(
        self, argv: Sequence[str], env: Mapping[str, str] | None = None, *, log: bool = False
    ) -> AsyncIterator[Child]:
        """Run a program for the length of the block, with `env` added to the environment."""
        merged = {**self.env, **(env or {})}
        ready = (
            self.sandbox.launch(argv, merged) if self.sandbox else nullcontext(Launch(argv, merged))
        )
        async with (
            ready as launch,
            children.spawn(
                launch.argv,
                cwd=self.workdir,
                env=launch.env,
                line_limit=self.line_limit,
                log=log,
                pass_fds=launch.pass_fds,
            ) as child,
        ):
            child.name = Path(argv[0]).name
            yield child

    async def capture(self, argv: Sequence[str], stdin: str | bytes = "") -> str:
        """What a program prints for this input. A non-zero exit is an error."""
        async with self.spawn(argv) as child, anyio.create_task_group() as group:

            async def feed() -> None:
                await child.send(stdin)
                child.close_stdin()

            group.start_soon(feed)
            output = "".join([piece async for piece in child.text()])
            await child.check()
        return output
