"""The verbs that a model is offered, and what it is told of them.

A model reads this list in every request, so it has a budget: the tests count its tokens.
"""

from typing import Any, Literal, NamedTuple, get_args, get_origin

from sage_core.api.dispatch import describe
from sage_core.api.verb import Argument
from sage_core.base.errors import UsageError, suggest
from sage_core.base.json import Json
from sage_core.protocol import validate

PATIENCE = 45
"""Seconds that `wait` takes by default. The least patient clients give up after 60."""

_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}
_READS = {"readOnlyHint": True}
_ADDS = {"destructiveHint": False}
_DESTROYS = {"destructiveHint": True}
_OFFSET = Argument("offset", int, "", required=False, default=0)


class Tool(NamedTuple):
    verb: str
    description: str
    takes: dict[str, str | None]
    """Each argument's description: the verb's own if None, and none if empty."""
    gives: dict[str, type]
    hints: dict[str, bool]

    def arguments(self) -> list[Argument]:
        known = {each.name: each for each in [_OFFSET, *describe(self.verb).arguments]}
        return [
            known[name] if words is None else known[name]._replace(help=words)
            for name, words in self.takes.items()
        ]


def _plain(names: str) -> dict[str, str | None]:
    return dict.fromkeys(names.split(), "")


_AGENT: dict[str, type] = {"name": str, "state": str}
_NEW_AGENT: dict[str, type] = {"name": str, "runtime": str, "workdir": str}
_TASK: dict[str, type] = {"id": str, "agent": str, "status": str}

TOOLS = {
    "spawn": Tool(
        "create",
        "Start a sub-agent on a task, and return at once. Spawn all the workers, then `wait` once.",
        {
            "text": "The task, with all context: it cannot see your conversation.",
            "name": "",
            "runtime": "claude-code, codex, gemini, cline, aider, local... Default: the user's.",
            "model": "",
            "workdir": "Default: yours.",
            "worktree": "Its own git worktree. Ask for one if others edit meanwhile; then `merge`.",
            "permissions": "Default edit: commands need approval.",
            "allow": "Command prefixes it may run unasked.",
            "instructions": "",
            "verify": "Shell command that must pass, else it tries again.",
            "retries": "",
            "after": "Task ids to finish first; it gets their outputs.",
            "timeout": "Seconds it may run.",
            "budget_tokens": "",
            "budget_usd": "",
            "key": "Repeating a key starts no second task.",
        },
        _NEW_AGENT | {"permissions": str, "task": str},
        _ADDS,
    ),
    "send": Tool(
        "send",
        "Queue another task for an agent, which remembers earlier ones. Options as in `spawn`.",
        _plain("agent text verify retries after timeout key"),
        _TASK,
        _ADDS,
    ),
    "wait": Tool(
        "wait",
        "Wait for tasks (ids) or agents (names), and get each `result`. Returns early for an "
        "approval. If timed_out they go on: call again.",
        _plain("tasks agents mode") | {"timeout": f"Seconds. Default {PATIENCE}."},
        {"tasks": list, "timed_out": bool, "hint": str},
        _READS,
    ),
    "result": Tool(
        "result",
        "A task's output, finished or not. For more, pass `next` as offset, or read `file`.",
        _plain("task offset"),
        _TASK
        | {"attempt": int, "output": str, "error": str, "usage": dict, "requests": list}
        | {"next": int, "file": str},
        _READS,
    ),
    "status": Tool(
        "status",
        "List all agents, or one's subtree, busiest first.",
        _plain("agent offset"),
        {"agents": list, "next": int},
        _READS,
    ),
    "peek": Tool(
        "peek",
        "An agent's latest text, tool calls and changed files. With a cursor, only what is new.",
        _plain("agent cursor limit"),
        {"events": list, "cursor": str, "reset": bool, "files": list, "file": str},
        _READS,
    ),
    "steer": Tool(
        "steer",
        "Correct an agent as it works. The text stands for later tasks too, unless once.",
        _plain("agent text once clear") | {"restart": "Stop its subtree and redo the task."},
        _AGENT | {"delivered": str},
        _DESTROYS,
    ),
    "cancel": Tool("cancel", "End a task and all it delegated.", _plain("task"), _TASK, _DESTROYS),
    "approve": Tool(
        "approve",
        "Allow an agent's request, or deny it with allow false.",
        _plain("request allow"),
        _AGENT,
        _DESTROYS,
    ),
    "remove": Tool(
        "remove",
        "Stop and delete an agent.",
        _plain("agent") | {"force": "Drop unmerged work."},
        {"name": str},
        _DESTROYS,
    ),
    "diff": Tool(
        "diff",
        "An agent's changes as a patch, or with stat only the files.",
        _plain("agent path stat offset"),
        {"files": list, "skipped": list, "patch": str, "next": int},
        _READS,
    ),
    "merge": Tool(
        "merge",
        "Bring in the changes from an agent's worktree. A conflict changes nothing.",
        _plain("agent commit") | {"resolve": "Hand a conflict back as a task."},
        {"status": str, "files": list, "conflicts": list, "skipped": list, "task": str},
        _DESTROYS,
    ),
    "history": Tool(
        "history",
        "List an agent's turns, last first.",
        _plain("agent offset"),
        {"turns": list, "next": int},
        _READS,
    ),
    "rewind": Tool(
        "rewind",
        "Make an agent forget the turns after `to`; files also restores its files.",
        _plain("agent to files undo"),
        {"name": str, "files": list},
        _DESTROYS,
    ),
    "fork": Tool(
        "fork",
        "Copy an agent's memory and files, up to turn `to`, to a new agent on any runtime.",
        _plain("agent name to runtime"),
        _NEW_AGENT,
        _ADDS,
    ),
}


def listing() -> list[Json]:
    return [
        {
            "name": name,
            "description": tool.description,
            "inputSchema": _input_schema(tool.arguments()),
            "outputSchema": _record({key: _schema(shape) for key, shape in tool.gives.items()}),
            "annotations": tool.hints,
        }
        for name, tool in TOOLS.items()
    ]


def admitted(name: str, arguments: Json) -> Json:
    """The arguments that were really given. Some models fill all others with empty values."""
    known = {each.name: each.shape for each in TOOLS[name].arguments()}
    for key in arguments.keys() - known.keys():
        hint = suggest(key, list(known))
        raise UsageError(f"{name} has no argument {key[:80]!r}{hint}; it takes {', '.join(known)}")
    given = {key: value for key, value in arguments.items() if value not in (None, "")}
    if wrong := validate.first_invalid(given, known):
        raise UsageError(f"the argument {wrong[0]} of {name} must be {wrong[1]}")
    return given


def _input_schema(arguments: list[Argument]) -> Json:
    properties = {
        each.name: _schema(each.shape) | ({"description": each.help} if each.help else {})
        for each in arguments
    }
    required = [each.name for each in arguments if each.required]
    return _record(properties) | ({"required": required} if required else {})


def _record(properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def _schema(shape: Any) -> Json:
    shape = validate.without_none(shape)
    if get_origin(shape) is Literal:
        return {"type": "string", "enum": list(get_args(shape))}
    if get_origin(shape) is list:
        return {"type": "array", "items": _schema(get_args(shape)[0])}
    return {"type": _TYPES[shape]}
