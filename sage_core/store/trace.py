"""`trace.jsonl`: who asked whom for what, across all agents. Transactions write it."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Literal

from sage_core.base import files, locks
from sage_core.base.json import Json, loads
from sage_core.store import hooks
from sage_core.store.home import Home

Kind = Literal[
    # of a task
    "send",
    "reject",
    "start",
    "request",
    "approve",
    "fallback",
    "held",
    "retry",
    "done",
    # of an agent
    "steer",
    "set",
    "stop",
    "rewind",
    "fork",
    "merge",
    "discard",
    "sync",
    "land",
    "pr",
    "remove",
    # of a vendor
    "release",
    # of a flow
    "flow",
]


def entry(kind: Kind, fields: Json) -> Json:
    return {"ts": round(time.time(), 3), "type": kind, **fields}


def append(home: Home, entries: list[Json]) -> None:
    """Note what has happened. It has happened either way, so a full disk is no error here."""
    if entries:
        lines = (json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in entries)
        data = "".join(f"{line}\n" for line in lines).encode(errors="replace")
        with suppress(OSError), locks.locked(_path(home)) as descriptor:
            if hooks.want(home, entries) and hooks.cursor(home) is None:
                hooks.move_cursor(home, os.fstat(descriptor).st_size)
            files.append_lines(descriptor, data)


def owed_to_hooks(home: Home, lock: int) -> Iterator[Json]:
    """Each entry past the hooks' cursor, which moves on when the next is asked for.

    At the end, the reader's lock is closed before anyone can add an entry that would be missed.
    """
    had = 0
    while True:
        with locks.locked(_path(home)), open(_path(home), "rb") as lines:
            offset = hooks.cursor(home)  # read again, since `forget` moves it
            if offset is not None:
                lines.seek(offset + had)
            if offset is None or not (line := lines.readline()):
                hooks.drop_cursor(home)
                os.close(lock)
                return
            hooks.move_cursor(home, offset + had)
        if found := _parsed(line):
            yield found
        had = len(line)


def latest_first(home: Home) -> Iterator[Json]:
    from sage_core.history.log import backwards

    with suppress(FileNotFoundError), open(_path(home), "rb") as file:
        yield from filter(None, (_parsed(line) for _, line in backwards(file.fileno())))


def involves(found: Json, agent: str) -> bool:
    return agent in (found.get("from"), found.get("to"), found.get("agent"))


def forget(home: Home, unwanted: Callable[[Json], bool]) -> None:
    """Drop some entries, reading one line at a time. Those that hooks have not had stay."""

    def kept(lines: BinaryIO, end: int) -> Iterator[bytes]:
        lines.seek(0)
        while lines.tell() < end and (line := lines.readline()):
            if (found := _parsed(line)) and not unwanted(found):
                yield line

    with locks.locked(_path(home)) as descriptor, open(_path(home), "rb") as lines:
        if (end := hooks.cursor(home)) is None:
            end = os.fstat(descriptor).st_size
        else:
            hooks.move_cursor(home, sum(map(len, kept(lines, end))))
        files.rewrite(_path(home), chain(kept(lines, end), lines))


def _parsed(line: bytes) -> Json | None:
    with suppress(ValueError):
        if isinstance(found := loads(line), dict) and "type" in found:
            return found
    return None


def _path(home: Home) -> Path:
    return home.path / "trace.jsonl"
