"""An append-only log of events, one to a line, and cursors into it.

A cursor is an offset and a checksum of the bytes before it. So it names the event that it
follows, and goes stale when that event is cut, even if the file has since grown back.
"""

import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, cast

import orjson

from sage_core import files
from sage_core.events import Event
from sage_core.text import wellformed

START = "0-0"
"""The cursor before the first event."""

PAYLOAD_LIMIT = 256 << 10
PAGE_BYTES = 1 << 20
STREAMED = ("token", "thinking")

_PREVIEW = 4 << 10
_CHECKED = 256
_BLOCK = 1 << 16


class Page(NamedTuple):
    events: list[Event]
    cursor: str
    reset: bool


def append(path: Path, events: Iterable[Event], task: str | None = None) -> tuple[str, str]:
    """Add events, stamped with the time and task. Returns the cursors before and after them."""
    stamp = {"task": task, "ts": time.time()} if task else {"ts": time.time()}
    data = b"".join(line for each in events for line in _lines(path, {**each, **stamp}))
    with files.locked(path) as descriptor:
        before = _cursor(descriptor, os.fstat(descriptor).st_size)
        files.append_lines(descriptor, data)
        return before, _cursor(descriptor, os.lseek(descriptor, 0, os.SEEK_CUR))


def end(path: Path) -> str:
    """The cursor after all that the file holds."""
    with _opened(path) as descriptor:
        return _cursor(descriptor, os.fstat(descriptor).st_size)


def read(path: Path, cursor: str | None, limit: int, room: int = PAGE_BYTES) -> Page:
    """The events after a cursor; with none, or a stale one, the last events.

    A run of streamed text counts as one event against `limit`. A page ends once it has taken
    `room` bytes, and never holds a half-written last line.
    """
    with _opened(path) as descriptor:
        offset = _offset(descriptor, cursor) if cursor else None
        if offset is not None:
            events, offset = _take(_forwards(descriptor, offset), offset, limit, room)
            return Page(events, _cursor(descriptor, offset), False)
        lines = backwards(descriptor)
        offset, _torn = next(lines)
        events, _ = _take(lines, offset, limit, room)
        return Page(events[::-1], _cursor(descriptor, offset), bool(cursor))


def backwards(descriptor: int) -> Iterator[tuple[int, bytes]]:
    """Each line and its offset, from the last. The first given is what follows the last `\\n`."""
    position = os.fstat(descriptor).st_size
    partial = b""
    while position:
        size = min(max(_BLOCK, len(partial)), position)
        position -= size
        block = os.pread(descriptor, size, position) + partial
        partial, *lines = block.split(b"\n")
        offset = position + len(block) + 1
        for line in reversed(lines):
            offset -= len(line) + 1
            yield offset, line
    yield 0, partial


def parse(line: bytes) -> Event | None:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        return None
    sound = isinstance(value, dict) and "type" in value and isinstance(value.get("payload"), dict)
    return cast(Event, value) if sound else None


def _forwards(descriptor: int, offset: int) -> Iterator[tuple[int, bytes]]:
    """Each whole line, and the offset after it."""
    with open(descriptor, "rb", closefd=False) as file:
        file.seek(offset)
        for line in file:
            if line.endswith(b"\n"):
                offset += len(line)
                yield offset, line


def _take(
    lines: Iterator[tuple[int, bytes]], reached: int, limit: int, room: int
) -> tuple[list[Event], int]:
    events: list[Event] = []
    for offset, line in lines:
        if event := parse(line):
            kind = event["type"]
            limit -= not (events and kind in STREAMED and kind == events[-1]["type"])
            room -= len(line)
            if limit < 0 or (room < 0 and events):
                break
            events.append(event)
        reached = offset
    return events, reached


def _lines(path: Path, event: dict[str, object]) -> Iterator[bytes]:
    """An event as lines of bounded size: long text is split, and other bulk goes to a blob."""
    line = _encode(event)
    if len(line) <= PAYLOAD_LIMIT:
        yield line
        return
    payload = cast(dict[str, object], event["payload"])
    if event["type"] in STREAMED:
        text = str(payload["text"])
        for half in (text[: len(text) // 2], text[len(text) // 2 :]):
            yield from _lines(path, {**event, "payload": {"text": half}})
        return
    blob = Path("blobs", f"{os.urandom(8).hex()}.json")
    (path.parent / blob.parent).mkdir(exist_ok=True)
    files.write_json(path.parent / blob, payload)
    previews = {key: _shortened(value) for key, value in payload.items()}
    yield _encode({**event, "payload": {**previews, "blob": str(blob)}})


def _shortened(value: object, depth: int = 0) -> object:
    if isinstance(value, dict) and not depth and len(value) <= 16:
        return {key: _shortened(each, 1) for key, each in value.items()}
    text = value if isinstance(value, str) else str(value)
    if len(text) <= _PREVIEW:
        return value
    cut = f"{text[:_PREVIEW]}… [{len(text) - _PREVIEW} more characters]"
    return {"preview": cut} if isinstance(value, dict) else cut


def _encode(event: object) -> bytes:
    try:
        return orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE)
    except orjson.JSONEncodeError:  # half a surrogate pair, or a huge number
        import json

        text = json.dumps(event, ensure_ascii=False, separators=(",", ":"), default=str)
        return wellformed(text).encode() + b"\n"


def _cursor(descriptor: int, offset: int) -> str:
    size = min(offset, _CHECKED)
    before = os.pread(descriptor, size, offset - size) if size else b""
    return f"{offset:x}-{zlib.crc32(before):x}"


def _offset(descriptor: int, cursor: str) -> int | None:
    try:
        offset = int(cursor.partition("-")[0], 16)
    except ValueError:
        return None
    fits = 0 <= offset <= os.fstat(descriptor).st_size
    return offset if fits and _cursor(descriptor, offset) == cursor else None


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        descriptor = os.open(os.devnull, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
