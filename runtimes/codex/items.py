"""Codex's items, reports and errors, in sage's vocabulary."""

import re
import shlex
from contextlib import suppress
from os.path import join, lexists
from pathlib import Path

import orjson

from sage_core.runtime import Event, Json, OutOfQuota, SageError, Unavailable, events, unified_diff

_SHELLS = r"(/usr|/usr/local|/opt/homebrew)?/bin/(ba|z)?sh"
_OUTAGES = r"Overloaded|Unavailable|internalServerError"


def unwrap(command: str) -> str:
    """The model's own command, out of the `bash -lc '...'` that Codex puts around it."""
    match shlex.split(command):
        case [shell, "-c" | "-lc", script] if re.fullmatch(_SHELLS, shell):
            return script
    return command


def tool_call(item: Json, workdir: Path) -> Event | None:
    """The event for an item, if it is a tool's call."""
    match item:
        case {"type": "commandExecution", "id": key, "command": command}:
            return events.tool_call(key, "shell", {"command": unwrap(command)}, kind="execute")
        case {"type": "fileChange", "id": key}:
            given, changes = {"paths": paths(item)}, diff(item, workdir)
            return events.tool_call(key, "apply_patch", given, kind="edit", diff=changes)
        case {"type": "mcpToolCall", "id": key, "server": server, "tool": tool}:
            return events.tool_call(key, f"mcp__{server}__{tool}", item.get("arguments") or {})
        case {"type": "collabAgentToolCall", "id": key, "tool": tool}:
            return events.tool_call(key, tool, {"prompt": item.get("prompt")}, kind="delegate")
        case {"type": "subAgentActivity", "id": key, "kind": "started"}:
            return events.tool_call(key, "spawn_agent", {"task": agent_name(item)}, kind="delegate")
        case {"type": "webSearch", "id": key}:
            return events.tool_call(key, "web_search", {"query": item.get("query")}, kind="search")
        case {"type": "imageView", "id": key, "path": path}:
            return events.tool_call(key, "view_image", {"path": path}, kind="read")
    return None


def agent_name(activity: Json) -> str:
    return str(activity["agentPath"]).removeprefix("/root/")


def output(item: Json) -> str:
    match item:
        case {"aggregatedOutput": str(text)} | {"error": {"message": str(text)}}:
            return text
        case {"changes": _, "status": "completed"}:
            return "applied"
        case {"result": {"content": parts}}:
            return "\n".join(part.get("text", "") for part in parts)
    return "declined" if item.get("status") == "declined" else ""


def paths(file_change: Json) -> list[str]:
    ends = [(each["path"], each["kind"].get("move_path")) for each in file_change["changes"]]
    return [path for pair in ends for path in pair if path]


def replaced(file_change: Json) -> list[str]:
    """The files that it would add, though they exist."""
    added = (each["path"] for each in file_change["changes"] if each["kind"]["type"] == "add")
    return list(filter(lexists, added))


def diff(file_change: Json, workdir: Path) -> str:
    return "".join(_diff_of_file(each, workdir) for each in file_change["changes"])


def _diff_of_file(change: Json, workdir: Path) -> str:
    """Codex gives the text of a file that is added or deleted, and bare hunks for any other."""
    path, text = change["path"], change["diff"]
    match change["kind"]["type"]:
        case "add":  # a file that it replaces is not read, since the user may have denied that
            return unified_diff(path, None, text, workdir)
        case "delete":
            return unified_diff(path, text, None, workdir)
    moved = change["kind"].get("move_path") or path
    old, new = (each.removeprefix(join(workdir, "")) for each in (path, moved))
    hunks = text.removesuffix(f"\n\nMoved to: {moved}")
    return f"--- {join('a', old)}\n+++ {join('b', new)}\n{hunks}"


def todo(steps: list[Json]) -> Event:
    return events.todo(
        [
            {"text": each["step"], "status": each["status"].replace("inProgress", "in_progress")}
            for each in steps
        ]
    )


def usage(report: Json, model: str | None, *, with_context: bool) -> Event:
    last, size = report["last"], report.get("modelContextWindow")
    return events.usage(
        last["inputTokens"],
        last["outputTokens"],
        cached_tokens=last.get("cachedInputTokens", 0),
        context={"used": last["totalTokens"], "size": size} if with_context and size else None,
        model=model,
    )


def quota_windows(limits: Json) -> list[events.QuotaWindow]:
    names = {300: "five_hour", 10_080: "seven_day"}
    return [
        {
            "name": names.get(window.get("windowDurationMins"), rank),
            "used": window["usedPercent"] / 100,
            "resets_at": window.get("resetsAt"),
        }
        for rank in ("primary", "secondary")
        if (window := limits.get(rank))
    ]


def failure(error: Json) -> SageError:
    said, kind, status = error["message"], error.get("codexErrorInfo") or "", 0
    with suppress(ValueError, LookupError, TypeError):  # it may be the server's whole answer
        said = orjson.loads(said)["error"]["message"]
    if isinstance(kind, dict):  # a request failed, with no status if it got no answer
        ((kind, details),) = kind.items()
        status = details.get("httpStatusCode", 0)
    if kind == "unauthorized" or status == 401:
        return not_logged_in(said)
    if status == 429 or kind.endswith("LimitExceeded"):
        return OutOfQuota(f"codex failed: {said}")
    outage = status is None or status >= 500 or re.search(_OUTAGES, kind)
    return (Unavailable if outage else SageError)(f"codex failed: {said}")


def not_logged_in(said: str = "") -> SageError:
    message = "codex is not logged in" + (f" ({said})" if said else "")
    return SageError(message, code="not_logged_in", hint="run `codex login`")
