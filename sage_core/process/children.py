"""A child process and its pipes: started, read and ended the same way for every runtime."""

import codecs
import os
import signal
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio
import orjson
from anyio.abc import Process

from sage_core.base.errors import SageError, cause
from sage_core.base.json import Json, may_be_deep, pruned
from sage_core.base.text import printable

LINE_LIMIT = 64 << 20
GRACE = 2.0
"""Seconds that a program gets to leave by itself, and again to obey SIGINT."""

_CHUNK = 1 << 16
_PIPE_CAPACITY = 1 << 20
_STDERR_KEPT = 8 << 10
_STDERR_LOGGED = 256 << 10


class Child:
    """A running program. Its output ends when it exits, whoever else holds the pipe open."""

    def __init__(self, name: str, process: Process, pipes: list[int], line_limit: int) -> None:
        self.name = name
        self.grace = GRACE
        """Seconds that it gets to leave by itself once its work is done."""
        self._process = process
        self._stdin: int | None = pipes[0]
        self._stdout, self._stderr = pipes[1:]
        self._line_limit = line_limit
        self._complaints = b""
        self._drained = anyio.Event()
        self._writing = anyio.Lock()

    @property
    def stderr(self) -> str:
        """The end of what the program has written to stderr."""
        return printable(self._complaints.decode(errors="replace")).strip()

    async def send(self, data: str | bytes) -> None:
        """Write to stdin. A program that has gone takes nothing: its exit tells why."""
        rest = memoryview(data.encode() if isinstance(data, str) else data)
        async with self._writing:
            with suppress(BrokenPipeError, anyio.ClosedResourceError):
                while rest and self._stdin is not None:
                    try:
                        rest = rest[os.write(self._stdin, rest) :]
                    except BlockingIOError:
                        await anyio.wait_writable(self._stdin)

    async def send_json(self, value: Json) -> None:
        await self.send(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE))

    def close_stdin(self) -> None:
        if self._stdin is not None:
            anyio.notify_closing(self._stdin)
            os.close(self._stdin)
            self._stdin = None

    async def text(self) -> AsyncIterator[str]:
        """stdout as it arrives, never split inside a character."""
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        async for chunk in self._chunks(self._stdout):
            if piece := decoder.decode(chunk):
                yield piece
        if piece := decoder.decode(b"", final=True):
            yield piece

    async def lines(self) -> AsyncIterator[bytes]:
        """stdout by the line, without line ends."""
        partial = bytearray()
        async for chunk in self._chunks(self._stdout):
            first, *others = chunk.split(b"\n")
            partial += first
            if len(partial) > self._line_limit:
                raise SageError(
                    f"{self.name} wrote a line past the limit of {self._line_limit} bytes; "
                    "raise limits.event_bytes in config.toml"
                )
            if others:
                whole, partial = bytes(partial), bytearray(others.pop())
                for line in (whole, *others):
                    yield line
        if partial:
            yield bytes(partial)

    async def json_lines(self) -> AsyncIterator[Json]:
        """The JSON objects on stdout. Banners and other lines count as stderr."""
        async for line in self.lines():
            try:
                value = orjson.loads(line)
            except orjson.JSONDecodeError:
                value = _salvage(line)
            if isinstance(value, dict):
                yield pruned(value) if may_be_deep(line) else value
            elif line.strip():
                self._complain(line + b"\n")

    async def wait(self) -> int:
        await self._drained.wait()
        return await self._process.wait()

    async def check(self) -> None:
        """Wait for the exit, and fail with the program's last words unless it was clean."""
        if status := await self.wait():
            ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            raise self.failure(ending)

    def failure(self, what: str) -> SageError:
        """An error that says what the program did, and what it last wrote to stderr."""
        said = self.stderr[-2000:]
        return SageError(f"{self.name} {what}" + (f": {said}" if said else ""))

    async def _chunks(self, pipe: int) -> AsyncIterator[bytes]:
        allowance = _PIPE_CAPACITY  # all that the program can have left behind it
        while allowance > 0:
            gone = self._process.returncode is not None
            try:
                chunk = os.read(pipe, _CHUNK)
            except BlockingIOError:
                if gone:
                    return
                with suppress(anyio.ClosedResourceError):
                    await anyio.wait_readable(pipe)
                continue
            if not chunk:
                return
            allowance -= len(chunk) if gone else 0
            yield chunk
            await anyio.lowlevel.checkpoint()

    def _complain(self, chunk: bytes) -> None:
        self._complaints = (self._complaints + chunk[-_STDERR_KEPT:])[-_STDERR_KEPT:]

    async def _drain_stderr(self, log: bool) -> None:
        room = _STDERR_LOGGED if log else 0
        async for chunk in self._chunks(self._stderr):
            self._complain(chunk)
            if room > 0:
                room -= len(chunk)
                with suppress(OSError):
                    os.write(sys.stderr.fileno(), chunk)
        self._drained.set()

    async def _notice_exit(self) -> None:
        await self._process.wait()
        self.close_stdin()
        anyio.notify_closing(self._stdout)
        anyio.notify_closing(self._stderr)

    async def _end(self, patience: float) -> None:
        """SIGINT comes first, because a vendor's CLI takes it to mean "drop this turn"."""
        for delay, number in ((patience, signal.SIGINT), (GRACE, signal.SIGKILL)):
            with anyio.move_on_after(delay, shield=True):
                await self._process.wait()
            if self._process.returncode is None:  # unreaped, so the id is still its own
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, number)
        with anyio.CancelScope(shield=True):
            await self._process.aclose()


def _salvage(line: bytes) -> object:
    """JSON that orjson refuses but JavaScript writes, such as half a surrogate pair."""
    import json

    try:
        value = json.loads(line.decode(errors="replace"))
        return orjson.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None


@asynccontextmanager
async def spawn(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    line_limit: int = LINE_LIMIT,
    log: bool = False,
    pass_fds: Sequence[int] = (),
) -> AsyncIterator[Child]:
    """Run a program, in a session of its own, for the length of the block.

    Leaving the block closes its stdin and gives it its `grace` to exit; an error or a cancel
    interrupts it at once. With `log`, the start of its stderr is copied to ours.
    """
    with ExitStack() as cleanup:
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = (os.pipe() for _ in "ioe")
        cleanup.callback(os.close, our_out)
        cleanup.callback(os.close, our_err)
        try:
            with anyio.CancelScope(shield=True):
                process = await anyio.open_process(
                    argv,
                    stdin=their_in,
                    stdout=their_out,
                    stderr=their_err,
                    cwd=cwd,
                    env=env,
                    start_new_session=True,
                    pass_fds=pass_fds,
                )
        except (OSError, ValueError) as error:
            os.close(our_in)
            raise SageError(f"cannot run {argv[0]}: {error}") from error
        finally:
            for pipe in (their_in, their_out, their_err):
                os.close(pipe)
        pipes = [our_in, our_out, our_err]
        for pipe in pipes:
            os.set_blocking(pipe, False)
        child = Child(Path(argv[0]).name, process, pipes, line_limit)
        cleanup.callback(child.close_stdin)
        patience = 0.0
        try:
            async with anyio.create_task_group() as helpers:
                helpers.start_soon(child._drain_stderr, log)
                helpers.start_soon(child._notice_exit)
                try:
                    yield child
                    child.close_stdin()
                    patience = child.grace
                finally:
                    await child._end(patience)
        except ExceptionGroup as group:
            raise cause(group) from None
