"""What a tool call does, in words. A call without a `kind` or `title` is known by its name."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from sage_core.base.text import preview
from sage_core.protocol.diffs import unified_diff

_ACTIONS = {
    ("read", "Read"): "read read_file read_files print_file read_many_files",
    ("read", "List"): "ls list list_directory list_files",
    ("edit", "Edit"): "edit edit_file editor multiedit notebookedit apply_patch replace",
    ("edit", "Write"): "write write_file",
    ("execute", "Run"): "bash shell powershell execute run_command run_commands run_shell_command",
    ("search", "Search"): "search grep glob grep_search search_codebase search_file_content",
    ("search", "WebSearch"): "websearch web_search google_web_search",
    ("fetch", "Fetch"): "fetch fetch_url webfetch web_fetch fetch_web_content",
    ("delegate", "Delegate"): "delegate agent task spawnagent spawn_agent",
}
_BY_NAME = {name: action for action, names in _ACTIONS.items() for name in names.split()}
_TELLING = (
    *("command", "commands", "cmd", "pattern", "query", "url"),
    *("file_path", "filePath", "notebook_path", "path", "paths", "dir_path"),
    *("description", "task", "prompt", "text", "title"),
)
_REPLACEMENTS = (
    ("old_string", "new_string"),
    ("oldString", "newString"),
    ("old_text", "new_text"),
    ("old", "new"),
)


def kind_of(call: Mapping[str, Any]) -> str:
    return str(call.get("kind") or _action(call)[0])


def call_summary(call: Mapping[str, Any], workdir: str | None = None) -> str:
    """A tool call on one line, such as `Run make test`. Its first word is what it does."""
    title = call.get("title") or f"{_action(call)[1]} {subject(call.get('arguments'))}"
    return preview(from_workdir(workdir, str(title)[:2000]), 120)


def subject(arguments: object) -> str:
    """The argument that says most, or else all of them in words."""
    if isinstance(arguments, dict):
        telling = next((arguments[key] for key in _TELLING if arguments.get(key)), None)
        arguments = telling or arguments
    return ", ".join(_words(arguments))


def diff_of(call: Mapping[str, Any], workdir: str | None = None) -> str:
    """An edit's diff. Without one, the lines that its arguments show, which have no numbers."""
    if call.get("diff"):
        return str(call["diff"])
    given = call.get("arguments")
    if kind_of(call) != "edit" or not isinstance(given, dict):
        return ""
    before, after = next(
        ((given.get(old), given[new]) for old, new in _REPLACEMENTS if new in given),
        (None, given.get("content")),
    )
    if not isinstance(after, str):
        return ""
    old, new = (
        text.removesuffix("\n") + "\n" if text and isinstance(text, str) else ""
        for text in (before, after)
    )
    return re.sub(r"(?m)^@@ .* @@$", "@@", unified_diff(subject(given), old, new, workdir))


def from_workdir(workdir: str | None, text: str) -> str:
    """Text with its paths starting from the workdir."""
    return re.sub(rf"(?<![^\s'\"]){re.escape(workdir)}/(?=\S)", "", text) if workdir else text


def _action(call: Mapping[str, Any]) -> tuple[str, str]:
    """A call's kind, and a word for what it does."""
    name = str(call.get("name") or "tool")
    if known := _BY_NAME.get(name.lower()):
        return known
    word = next((word for kind, word in _ACTIONS if kind == call.get("kind")), None)
    return "other", word or name.removeprefix("mcp__").replace("__", ".")


def _words(value: object, depth: int = 3) -> Iterator[str]:
    if isinstance(value, dict | list) and not depth:
        yield "…"
    elif isinstance(value, dict):
        for key, each in value.items():
            if words := ", ".join(_words(each, depth - 1)):
                yield f"{key}: {words}"
    elif isinstance(value, list):
        for each in value:
            yield from _words(each, depth - 1)
    elif value is not None:
        yield str(value)
