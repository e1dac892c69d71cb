"""A history as numbered turns."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from sage_core.base.text import preview
from sage_core.history import jsonl, log
from sage_core.protocol.events import Event
from sage_core.protocol.review import TurnView

_LANDMARK = re.compile(rb'"type"\s*:\s*"(?:turn|task|message|checkpoint)"')


def of(path: Path) -> list[TurnView]:
    return [turn for _, turn in with_offsets(path)]


def with_offsets(path: Path) -> list[tuple[int, TurnView]]:
    """Each turn and where it starts. In a history of llayer's, each request is a turn."""
    found: list[tuple[int, TurnView]] = []
    task_start = None
    for offset, event in _landmarks(path):
        kind, payload = event["type"], event["payload"]
        asks = kind == "message" and event.get("source") == "user"
        if kind == "turn" or (asks and (not found or found[-1][1]["text"])):
            turn = TurnView(
                turn=len(found) + 1,
                text="",
                task=event.get("task"),
                status=None,
                runtime=payload.get("runtime"),
                ts=event.get("ts"),
                checkpoint=_commit(payload.get("checkpoint")),
                checkpoint_after=None,
            )
            found.append((offset if task_start is None else task_start, turn))
            task_start = None
        if asks:
            found[-1][1]["text"] = preview(str(payload.get("text", "")), 200)
        elif kind == "task" and payload.get("status") == "running":
            task_start = offset
        elif kind == "task" and found and task_start is None:
            found[-1][1]["status"] = payload.get("status")
        elif kind == "checkpoint" and found:
            found[-1][1]["checkpoint_after"] = _commit(payload.get("commit"))
    return found


def checkpoints(turns: list[TurnView]) -> list[str]:
    """All the commits that these turns name, once each."""
    named = (turn[end] for turn in turns for end in ("checkpoint", "checkpoint_after"))
    return list(dict.fromkeys(filter(None, named)))


def notes_after(path: Path, offset: int | None) -> list[Event]:
    """What sage told the agent outside any task, such as where a fork has put its files.

    A cut at `offset` would drop these, though the turns before it need them.
    """
    return [
        event
        for _, event in (_landmarks(path, offset) if offset else ())
        if (event["type"], event.get("source")) == ("message", "system")
        and "ts" in event
        and "task" not in event
    ]


def _commit(named: object) -> str | None:
    """A history is anyone's to edit, and what it names goes to git."""
    return named if isinstance(named, str) and re.fullmatch(r"[0-9a-f]{40,64}", named) else None


def _landmarks(path: Path, start: int = 0) -> Iterator[tuple[int, Event]]:
    with log.opened(path) as descriptor:
        end = os.fstat(descriptor).st_size
        for (offset, _), events in jsonl.search(descriptor, start, end, _LANDMARK):
            yield from ((offset, event) for event in events)
