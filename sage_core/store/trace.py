"""`trace.jsonl`: who asked whom for what, across all agents."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress

from sage_core.base import files, locks
from sage_core.base.json import Json
from sage_core.store.home import Home


def record(home: Home, kind: str, fields: Json) -> None:
    """Note what has happened. It has happened either way, so a full disk is no error here."""
    entry = {"ts": round(time.time(), 3), "type": kind, **fields}
    line = json.dumps(entry, ensure_ascii=False, separators=(",", ":")) + "\n"
    with suppress(OSError), locks.locked(home.path / "trace.jsonl") as descriptor:
        files.append_lines(descriptor, line.encode(errors="replace"))


def latest_first(home: Home) -> Iterator[Json]:
    from sage_core.history.log import backwards

    with suppress(FileNotFoundError), open(home.path / "trace.jsonl", "rb") as file:
        for _, line in backwards(file.fileno()):
            with suppress(ValueError):
                if isinstance(entry := json.loads(line), dict) and "type" in entry:
                    yield entry


def forget(home: Home, before: float) -> None:
    """Drop the entries older than a time."""
    path = home.path / "trace.jsonl"
    with locks.locked(path):
        kept = [entry for entry in latest_first(home) if entry.get("ts", 0) >= before]
        lines = (json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in kept[::-1])
        files.write(path, "".join(f"{line}\n" for line in lines))
