"""Claude Code's tools, as sage's requests and tool calls."""

import os
from pathlib import Path

import orjson

from sage_core.runtime import Event, Json, Question, Request, command_in, events, unified_diff

COMMANDS = ("Bash", "PowerShell", "Monitor")
EDITS = ("Edit", "Write", "NotebookEdit")
SEARCHES = ("Glob", "Grep")
SUB_AGENTS = ("Agent", "Task")
TODOS = ("TaskCreate", "TaskUpdate", "TaskGet", "TaskList", "TodoWrite")

_SHOWN: dict[str, tuple[events.ToolKind, str, str]] = {
    **dict.fromkeys(COMMANDS, ("execute", "Run", "command")),
    **dict.fromkeys(SEARCHES, ("search", "Search", "pattern")),
    **dict.fromkeys(SUB_AGENTS, ("delegate", "Delegate", "description")),
    "Read": ("read", "Read", "file_path"),
    "Edit": ("edit", "Edit", "file_path"),
    "Write": ("edit", "Write", "file_path"),
    "NotebookEdit": ("edit", "Edit", "notebook_path"),
    "WebFetch": ("fetch", "Fetch", "url"),
    "WebSearch": ("search", "WebSearch", "query"),
    "Skill": ("other", "Skill", "skill"),
    "AskUserQuestion": ("other", "Ask a question", ""),
    "ExitPlanMode": ("other", "Propose a plan", ""),
}
"""Each tool's kind, its title, and the argument that follows the title."""
_LARGEST_DIFFED = 1 << 20
_UNSANDBOXED = "this is to run outside Claude Code's own sandbox"


def call(key: str, tool: str, given: Json, workdir: Path, sub_agent: str | None) -> Event:
    if tool not in _SHOWN:
        return events.tool_call(key, tool, given)
    kind, word, argument = _SHOWN[tool]
    subject = str(given.get(argument, "")).removeprefix(f"{workdir}/" * argument.endswith("path"))
    title = f"{word} {subject}".strip() + (f" (sub-agent: {sub_agent})" if sub_agent else "")
    diff = _diff(tool, given, workdir) if tool in EDITS else ""
    return events.tool_call(key, tool, given, kind=kind, title=title, diff=diff)


def request(tool: str, given: Json, cwd: Path, workdir: Path) -> Request:
    match tool, given:
        case "AskUserQuestion", {"questions": list(questions)}:
            return Request(tool, kind="question", questions=list(map(_question, questions)))
        case "ExitPlanMode", _:
            return Request(tool, kind="plan", plan=given.get("plan", ""))
        case _, {"command": str(command)} if tool in COMMANDS:
            warning = _UNSANDBOXED if given.get("dangerouslyDisableSandbox") else ""
            return Request(tool, command_in(cwd, workdir, command), warning=warning)
    if found := place(tool, given):
        path = str(cwd / found)
        if tool in EDITS:
            diff = _diff(tool, given, workdir)
            return Request(tool, f"{tool} {path}", "edit", [path], diff=diff)
        return Request(tool, f"{tool} {path}", "read", [path])
    words = (f"{name}: {_text(value)}" for name, value in given.items())
    return Request(tool, f"{tool} {', '.join(words)}".strip(), "other")


def place(tool: str, given: Json) -> str | None:
    """The file or folder that a call reads or edits."""
    path = str(given.get("file_path") or given.get("notebook_path") or given.get("path") or "")
    if tool == "Glob":
        path = os.path.join(path, os.path.expanduser(given.get("pattern", "")))
    if tool in SEARCHES:
        path = path or "."
    return os.path.expanduser(path) if tool in (*EDITS, *SEARCHES, "Read") else None


def _text(value: object) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _question(asked: Json) -> Question:
    options = asked.get("options", [])
    return {
        "text": asked["question"],
        "options": [option["label"] for option in options],
        "details": [option.get("description", "") for option in options],
        "multiple": bool(asked.get("multiSelect")),
    }


def _diff(tool: str, given: Json, workdir: Path) -> str:
    """Against the file where it can be read, and else of the call's own texts."""
    path = workdir / (place(tool, given) or "")
    before = _content(path, workdir)
    match given:
        case {"content": str(after)}:
            return unified_diff(path, before, after, workdir)
        case {"old_string": str(old), "new_string": str(new)}:
            if old and before and old in before:
                after = before.replace(old, new, -1 if given.get("replace_all") else 1)
                return unified_diff(path, before, after, workdir)
            return unified_diff(path, old and old + "\n", new + "\n", workdir)
        case {"new_source": str(cell)}:
            return unified_diff(path, "", cell + "\n", workdir)
    return ""


def _content(path: Path, workdir: Path) -> str | None:
    """A file outside the workdir is not read, or asking to write it would give its text away."""
    if not os.path.lexists(path):
        return None
    inside = Path(os.path.realpath(path)).is_relative_to(workdir.resolve())
    readable = inside and os.path.isfile(path) and os.access(path, os.R_OK)
    if readable and path.stat().st_size < _LARGEST_DIFFED:
        return path.read_text(errors="replace")
    return ""
