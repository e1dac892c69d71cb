"""Carries the calls that a turn's processes make to sage over the turn's channel.

So a sub-agent's runner gets the environment of its parent's runner, not the reduced one that
vendors give an MCP server, and a turn on another machine can delegate as if it were here.
"""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from sage_core.base.errors import SageError, UsageError, cause, explain
from sage_core.base.json import Json

_LONGEST = 1 << 31
_HUNG_UP = (anyio.EndOfStream, anyio.IncompleteRead, anyio.BrokenResourceError)


@asynccontextmanager
async def serve(
    link: Path, folder: Path, call: Callable[[str, Json], Awaitable[Json]]
) -> AsyncIterator[None]:
    """Answer calls at `link`, a symlink to a socket in `folder`, whose path must be short."""

    async def answer(stream: SocketStream) -> None:
        async with stream, anyio.create_task_group() as group:
            with suppress(*_HUNG_UP):
                group.start_soon(reply, stream, await _receive(stream))
                await stream.receive()
            group.cancel_scope.cancel()

    async def reply(stream: SocketStream, request: Json) -> None:
        try:
            response: Json = {"result": await call(request["verb"], request["arguments"])}
        except Exception as error:
            response = {"error": explain(error), "usage": isinstance(cause(error), UsageError)}
        with suppress(*_HUNG_UP):
            await _send(stream, response)

    async with await anyio.create_unix_listener(f"{folder}/s") as listener:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(f"{folder}/s")
        try:
            async with anyio.create_task_group() as group:
                group.start_soon(listener.serve, answer)
                yield
                group.cancel_scope.cancel()
        finally:
            link.unlink(missing_ok=True)


async def forward(link: Path, verb: str, arguments: Json) -> Json | None:
    """The answer from the turn's runner, or None if it cannot be reached."""
    try:
        stream = await anyio.connect_unix(link.readlink())
    except OSError:
        return None
    async with stream:
        try:
            await _send(stream, {"verb": verb, "arguments": arguments})
            response = await _receive(stream)
        except _HUNG_UP:
            raise SageError("the turn that made this call has ended") from None
    if "error" in response:
        raise (UsageError if response["usage"] else SageError)(response["error"])
    return dict(response["result"])


async def _send(stream: SocketStream, value: Json) -> None:
    await stream.send(json.dumps(value).encode() + b"\n")


async def _receive(stream: SocketStream) -> Json:
    return dict(json.loads(await BufferedByteReceiveStream(stream).receive_until(b"\n", _LONGEST)))
