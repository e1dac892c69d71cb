"""A history as numbered turns, and the cuts between them."""

import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from sage_core.base import files
from sage_core.base.errors import SageError
from sage_core.base.text import preview
from sage_core.history import jsonl, log
from sage_core.protocol.events import Event
from sage_core.store.home import AgentDir

MOVED = "Your files have been copied from {old} to {new}. From now on, work only in the copy."
_LANDMARK = re.compile(rb'"type"\s*:\s*"(?:turn|task|message)"')


class Turn(TypedDict):
    turn: int
    text: str
    task: str | None
    status: str | None
    """How its task ended, if this was that task's last turn."""
    runtime: str | None
    ts: float | None
    checkpoint: str | None
    """The files just before it."""


def turns(path: Path) -> list[Turn]:
    return [turn for _, turn in _scan(path)]


def after(folder: AgentDir, number: int | None) -> tuple[int | None, Turn | None]:
    """Where to cut so as to keep this many turns, and the first turn that the cut drops."""
    if number is None:
        return None, None
    found = _scan(folder.history)
    if number > len(found):
        raise SageError(
            f"{folder.name} has no turn {number}; choose from 0 to {len(found)}, "
            f"as `sage history {folder.name}` lists them"
        )
    if number == len(found):
        return None, None
    if number and found[number][0] == found[number - 1][0]:
        raise SageError(
            f"{folder.history} cannot be cut after turn {number}, since its events do not "
            "each start a line; reformat it with `jq -c .`"
        )
    return found[number]


def copy(source: Path, target: Path, size: int | None = None) -> None:
    """Replace `target` with a history, or with its first `size` bytes."""
    with log.opened(source) as descriptor:
        end = os.fstat(descriptor).st_size if size is None else size
        files.write(target, log.chunks(descriptor, 0, end), sync=True, mode=0o600)


def keep(folder: AgentDir, checkpoint: str | None, prefix: str = "") -> None:
    """Save the history under `rewinds/`, and beside it the checkpoint of the present files."""
    kept = folder / "rewinds" / f"{prefix}{time.time_ns()}.jsonl"
    kept.parent.mkdir(exist_ok=True)
    if checkpoint:
        files.write(kept.with_suffix(".checkpoint"), f"{checkpoint}\n", sync=True)
    copy(folder.history, kept)


def last_kept(folder: AgentDir) -> tuple[Path, str | None]:
    """The history from before the last rewind, and its checkpoint if files were restored."""
    if not (kept := max((folder / "rewinds").glob("[0-9]*.jsonl"), default=None)):
        raise SageError(f"{folder.name} has no rewind to undo; `sage history` lists its turns")
    return kept, files.read_text(kept.with_suffix(".checkpoint")).strip() or None


def moves_after(folder: AgentDir, size: int | None) -> list[Event]:
    """The notes of earlier forks that a cut would drop, though the turns before it need them."""
    if not size:
        return []
    pattern = re.compile(MOVED.partition("{")[0].encode())
    with log.opened(folder.history) as descriptor:
        found = jsonl.search(descriptor, size, os.fstat(descriptor).st_size, pattern)
        said = (each for _, batch in found for each in batch if each["type"] == "message")
        return [each for each in said if each.get("source") == "system"]


def _scan(path: Path) -> list[tuple[int, Turn]]:
    """Each turn and where it starts. In a history of llayer's, each request is a turn."""
    found: list[tuple[int, Turn]] = []
    task_start = None
    for offset, event in _landmarks(path):
        kind, payload = event["type"], event["payload"]
        asks = kind == "message" and event.get("source") == "user"
        if kind == "turn" or (asks and (not found or found[-1][1]["text"])):
            turn = Turn(
                turn=len(found) + 1,
                text="",
                task=event.get("task"),
                status=None,
                runtime=payload.get("runtime"),
                ts=event.get("ts"),
                checkpoint=payload.get("checkpoint"),
            )
            found.append((offset if task_start is None else task_start, turn))
            task_start = None
        if asks:
            found[-1][1]["text"] = preview(str(payload.get("text", "")), 200)
        elif kind == "task" and payload.get("status") == "running":
            task_start = offset
        elif kind == "task" and found and task_start is None:
            found[-1][1]["status"] = payload.get("status")
    return found


def _landmarks(path: Path) -> Iterator[tuple[int, Event]]:
    with log.opened(path) as descriptor:
        end = os.fstat(descriptor).st_size
        for (offset, _), events in jsonl.search(descriptor, 0, end, _LANDMARK):
            yield from ((offset, event) for event in events)
