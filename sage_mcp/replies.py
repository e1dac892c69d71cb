"""A verb's answer cut down for a model: the fields that matter, within a size that clients take."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import groupby

import orjson

from sage_core.api import lookups
from sage_core.api.caller import Caller
from sage_core.base.json import Json
from sage_core.base.text import preview
from sage_core.history import render
from sage_core.protocol.events import Event
from sage_core.protocol.tasks import FINAL
from sage_mcp.tools import TOOLS

ROOM = 7_800
"""Bytes of JSON in a reply. VS Code moves one of more than 8 KB to a file."""

_AGENT = ("name", "runtime", "parent", "permissions", "state", "task", "worktree", "queued")
_BUSIEST_FIRST = ("waiting", "running", "idle", "stopped")
_LISTED = 40
"""The most files or requests that are named where they are not the point of the reply."""


def shape(name: str, answer: Json, offset: int, caller: Caller) -> Json:
    """The reply of a tool. `offset` is where the model asked it to begin."""
    match name:
        case "wait":
            return _waited(answer, caller)
        case "result":
            return _fitted(lambda width: _task(answer, width, caller, offset))
        case "status":
            agents = sorted(answer["agents"], key=lambda each: _BUSIEST_FIRST.index(each["state"]))
            return _page("agents", agents, offset, _agent)
        case "history":
            return _page("turns", answer["turns"][::-1], offset, _turn)
        case "peek":
            return _peeked(answer, caller)
        case "diff":
            return _diff(answer, offset)
    fields = {key: answer[key] for key in TOOLS[name].gives if answer.get(key) is not None}
    return _fitted(lambda count: {key: _first(each, count) for key, each in fields.items()})


def lines(events: list[Event]) -> list[Json]:
    """Events as they are shown, with each run of streamed text joined."""
    shown = []
    for kind, run in groupby(filter(None, map(render.piece, events)), lambda each: each.kind):
        pieces = list(run)
        texts = [each.text for each in pieces]
        joined = ["".join(texts)] if pieces[0].flows else texts
        shown += [{"type": kind, "text": text} for text in joined]
    return shown


def _fitted(build: Callable[[int], Json], most: int = ROOM) -> Json:
    """The reply for the largest size, up to `most`, at which it fits."""
    return build(_largest(build, most))


def _largest(build: Callable[[int], Json], most: int) -> int:
    def size(number: int) -> int:
        return len(orjson.dumps(build(number)))

    return most if size(most) <= ROOM else max(0, bisect_right(range(most), ROOM, key=size) - 1)


def _page(key: str, items: list[Json], offset: int, show: Callable[[Json], Json]) -> Json:
    shown = list(map(show, items[offset : offset + ROOM // 40]))

    def build(count: int) -> Json:
        end = offset + count
        return {key: shown[:count]} | ({"next": end} if end < len(items) else {})

    return _fitted(build, len(shown))


def _waited(answer: Json, caller: Caller) -> Json:
    """Short outputs come whole, and long ones share what room is left."""
    tasks = answer["tasks"]

    def build(count: int, width: int, *, terse: bool) -> Json:
        hints = [answer.get("hint")]
        if count < len(tasks):
            hints.append(f"{len(tasks) - count} more did not fit: `wait` for fewer at a time.")
        shown = [_task(each, width, None if terse else caller) for each in tasks[:count]]
        if any("next" in each for each in shown):
            hints.append("For more of an output, call `result` with its `next` as offset.")
        hint = " ".join(filter(None, hints))
        return {"tasks": shown, "timed_out": answer["timed_out"]} | _present({"hint": hint})

    terse = len(tasks) > 12
    count = _largest(lambda count: build(count, 0, terse=terse), len(tasks))
    return _fitted(lambda width: build(count, width, terse=terse))


def _task(task: Json, width: int, caller: Caller | None, offset: int = 0) -> Json:
    """A task with so many characters of its output. With no `caller`, its usage and file go."""
    shown = {key: task[key] for key in ("id", "agent", "status", "attempt")}
    shown["output"] = task["output"][:width]
    if len(task["output"]) > width:
        shown["next"] = offset + width
        if caller and task["status"] in FINAL:
            shown["file"] = str(lookups.result_file(caller, task["agent"], task["id"]))
    return shown | _present(
        {
            "error": ends(task["error"] or "", min(max(width, 80), 1500)),
            "usage": caller and task["usage"],
            "requests": _requests(task["requests"], min(max(width, 80), 1000)),
            "doing": task.get("doing"),
        }
    )


def _agent(agent: Json) -> Json:
    shown = _present({key: agent[key] for key in _AGENT})
    texts = {key: preview(agent[key] or "", 200) for key in ("text", "steering", "workdir")}
    problems = {"error": agent["error"], "requests": _requests(agent["requests"])}
    return shown | _present(texts | problems)


def _requests(requests: list[Json], width: int = 200) -> list[Json]:
    """The first few, and those that still wait come first."""
    return [
        {"id": each["id"], "tool": preview(each["tool"])}
        | _present({"command": ends(each["command"], width), "answer": each["answer"]})
        for each in sorted(requests, key=lambda each: bool(each["answer"]))[:5]
    ]


def _turn(turn: Json) -> Json:
    return {"turn": turn["turn"], "task": turn["task"], "text": preview(turn["text"])}


def _peeked(answer: Json, caller: Caller) -> Json:
    events = lines(answer["events"])

    def build(width: int) -> Json:
        reply = {
            "events": [each | {"text": ends(each["text"], width)} for each in events],
            "cursor": answer["cursor"],
            "reset": answer["reset"],
            "files": _first(answer["files"], min(width // 10, _LISTED)),
        }
        cut = any(len(each["text"]) > width for each in events)
        return reply | ({"file": str(lookups.history_file(caller, answer["agent"]))} if cut else {})

    return _fitted(build)


def _diff(answer: Json, offset: int) -> Json:
    """A page of the patch, or if there is none, of the files."""
    patch = answer["patch"]
    if not patch:
        return _page("files", answer["files"], offset, _present) | _skipped(answer)

    def build(width: int) -> Json:
        end = offset + width
        files = [] if offset else map(_present, answer["files"][:_LISTED])
        page = {"files": _first(list(files), width // 200), "patch": patch[offset:end]}
        return page | _skipped(answer) | ({"next": end} if end < len(patch) else {})

    return _fitted(build)


def _skipped(answer: Json) -> Json:
    return _present({"skipped": _first([preview(each) for each in answer["skipped"]], 3)})


def _first(value: object, count: int) -> object:
    if isinstance(value, list) and len(value) > count:
        return [*value[:count], f"… and {len(value) - count} more"]
    return value


def ends(text: str, width: int) -> str:
    """Text with its middle left out."""
    if len(text) <= width:
        return text
    return f"{text[: width // 2]}[…]{text[len(text) - width // 2 :]}"


def _present(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
