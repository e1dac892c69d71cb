"""What Codex asks, as sage's requests."""

import re
from dataclasses import replace
from pathlib import Path

from sage_core.runtime import Agent, Json, Question, Request, command_in

from . import items

_INTERPRETERS = r"(\S*/)?((ba|z|da|fi)?sh|python[\d.]*|node|irb|psql|mysql|sqlite3|ssh)( -\S+)*"
_TYPING = "Once this runs, Codex can type commands into it without asking."


def approval(method: str, params: Json, item: Json, agent: Agent) -> Request | None:
    """The request for an approval, which may be about an `item` that has begun."""
    workdir = agent.workdir
    match method, params:
        case "item/commandExecution/requestApproval", {"command": str(wrapped)}:
            request = command_request(wrapped, workdir / (params.get("cwd") or ""), workdir)
        case "item/fileChange/requestApproval", _ if item.get("changes"):
            paths, diff = items.paths(item), items.diff(item, workdir)
            deed = f"edit {', '.join(paths)}"
            if replaced := items.replaced(item):
                deed += f", replacing all that is in {', '.join(replaced)}"
            request = Request("apply_patch", deed, "edit", paths, diff=diff)
        case "item/permissions/requestApproval", {"permissions": dict(wanted)}:
            request = Request("permissions", f"widen its sandbox to {_in_words(wanted)}", "other")
        case "mcpServer/elicitation/request", {"_meta": {"codex_approval_kind": _}}:
            request = Request(params["serverName"], params["message"], "other")
        case _:
            return None
    # Codex gives a reason when it would ask a person whatever sage had set: for a rule of the
    # user's, or to leave their sandbox. At `full` it is told to ask nothing else.
    reason = params.get("reason") or ""
    if agent.permissions == "read-only" and reason:
        return replace(request, kind="other", warning=reason)
    if reason or agent.permissions == "full":
        return replace(request, warning=reason or request.warning, needs_person=True)
    return request


def verdict(method: str, params: Json, *, allowed: bool) -> Json:
    if method == "item/permissions/requestApproval":
        wanted = {name: value for name, value in params["permissions"].items() if value}
        return {"permissions": wanted if allowed else {}, "scope": "turn"}
    field = "action" if method == "mcpServer/elicitation/request" else "decision"
    return {field: "accept" if allowed else "decline"}


def command_request(wrapped: str, cwd: Path, workdir: Path) -> Request:
    """The model chooses each command's folder, so any but the workdir is spelled out."""
    command = items.unwrap(wrapped)
    warning = _TYPING if re.fullmatch(_INTERPRETERS, command) else ""
    return Request("shell", command_in(cwd, workdir, command), warning=warning)


def questions(asked: list[Json]) -> Request:
    """Those that it waits for have options with descriptions. The others have plain ones."""

    def question(each: Json) -> Question:
        options = each.get("options") or []
        if "title" in each:
            return {"text": each["title"], "options": options}
        return {
            "text": each["question"],
            "options": [option["label"] for option in options],
            "details": [option["description"] for option in options],
        }

    return Request("request_user_input", kind="question", questions=list(map(question, asked)))


def _in_words(wanted: Json) -> str:
    files = wanted.get("fileSystem") or {}
    parts = [f"{way} {path}" for way in ("read", "write") for path in files.get(way) or ()]
    network = ["use the network"] if (wanted.get("network") or {}).get("enabled") else []
    return ", ".join([*parts, *network]) or str(files.get("entries"))
