"""One end of the talk between a runner and its turn's process. Each end can call the other."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from itertools import count
from typing import Any

import anyio
import msgpack  # type: ignore[import-untyped]

from sage_core.base import errors
from sage_core.base.errors import Interrupted
from sage_core.base.json import Json


class Peer:
    def __init__(self, send: Callable[[bytes], None], lost: str) -> None:
        self._send = send
        self._lost = lost
        self._numbers = count()
        self._awaited: dict[int, asyncio.Future[tuple[Json | None, Any]]] = {}
        self._answering: dict[int, anyio.CancelScope] = {}
        self._is_closed = False

    def tell(self, name: str, *arguments: object) -> None:
        """Run a plain function at the other end, before anything that is sent later."""
        self._put("tell", name, arguments)

    async def call(self, name: str, *arguments: object) -> Any:
        """Await a coroutine at the other end. Cancelling this cancels that."""
        if self._is_closed:
            raise Interrupted(self._lost)
        number = next(self._numbers)
        self._put("call", number, name, arguments)
        self._awaited[number] = answer = asyncio.get_running_loop().create_future()
        try:
            failure, value = await answer
        finally:
            if self._awaited.pop(number, None):
                self._put("cancel", number)
        if failure:
            raise errors.from_json(failure)
        return value

    async def serve(
        self, receive: Callable[[], Awaitable[bytes]], functions: Mapping[str, Callable[..., Any]]
    ) -> None:
        """Take the other end's messages until it has gone."""
        messages = msgpack.Unpacker(max_buffer_size=0, unicode_errors="surrogatepass")
        async with anyio.create_task_group() as group:
            while data := await receive():
                messages.feed(data)
                for message in messages:
                    match message:
                        case ["tell", name, arguments]:
                            functions[name](*arguments)
                        case ["call", number, name, arguments]:
                            self._answering[number] = anyio.CancelScope()
                            group.start_soon(self._answer, number, functions[name], arguments)
                        case ["cancel", number] if number in self._answering:
                            self._answering[number].cancel()
                        case ["answer", number, failure, value]:
                            self._settle(number, failure, value)
            self._is_closed = True
            for number in list(self._awaited):
                self._settle(number, dict(errors.to_json(Interrupted(self._lost))), None)
            group.cancel_scope.cancel()

    async def _answer(
        self, number: int, function: Callable[..., Any], arguments: list[Any]
    ) -> None:
        with self._answering[number]:
            try:
                self._put("answer", number, None, await function(*arguments))
            except Exception as error:
                self._put("answer", number, errors.to_json(error), None)
        del self._answering[number]

    def _settle(self, number: int, failure: Json | None, value: object) -> None:
        if (answer := self._awaited.pop(number, None)) and not answer.done():
            answer.set_result((failure, value))

    def _put(self, *message: object) -> None:
        if not self._is_closed:
            self._send(msgpack.packb(message, unicode_errors="surrogatepass"))
