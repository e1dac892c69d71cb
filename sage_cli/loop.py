"""The event loop, for the commands that wait or stream."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio

from sage_core.base.errors import cause

Result = TypeVar("Result")


def run(main: Callable[..., Awaitable[Result]], *arguments: object) -> Result:
    """What fails in a task group is raised as itself, for `sage` to give it its exit code."""
    try:
        return anyio.run(main, *arguments)
    except BaseExceptionGroup as group:
        raise cause(group) from None
