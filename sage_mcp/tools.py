"""The verbs that a model is offered, and what it is told of them.

A model reads this list in every request, so it has a budget: the tests count its tokens.
"""

from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints, is_typeddict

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
_DESTROYS: dict[str, bool] = {}
"""The protocol takes a tool with no hints to be destructive."""
_OFFSET = Argument("offset", int, "", required=False, default=0)
_ADDED = {"next": int, "file": str, "hint": str}
"""The fields of a reply that are not in the verb's result."""


class Tool(NamedTuple):
    verb: str
    description: str
    takes: dict[str, str]
    """The verb's arguments that are offered, each with what the model is told of it."""
    gives: str
    """The fields of a reply that its schema lists."""
    hints: dict[str, bool]
    also: str = ""
    """The fields that a reply has only when there is something in them."""

    def arguments(self) -> list[Argument]:
        known = {each.name: each for each in [_OFFSET, *describe(self.verb).arguments]}
        if self.verb == "remove":  # the verb could take several agents instead
            known["agent"] = known["agent"]._replace(required=True)
        return [known[name]._replace(help=words) for name, words in self.takes.items()]

    def fields(self) -> dict[str, Any]:
        """The type of each field that it `gives`, as the verb's result declares it."""
        result = describe(self.verb).result
        known: dict[str, Any] = dict(_ADDED)
        for record in get_args(result) or [result]:
            known |= get_type_hints(record)
        return {name: known[name] for name in self.gives.split()}


def _plain(names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), "")


TOOLS = {
    "spawn": Tool(
        "create",
        "Start a sub-agent on a task, and return at once. Spawn all the workers, then `wait` once.",
        {
            "text": "The task, with all context: it cannot see your conversation.",
            "name": "",
            "runtime": "claude-code, codex, gemini, cline, local...",
            "model": "",
            "workdir": "",
            "worktree": "Its own git worktree, for parallel edits; then `merge`.",
            "permissions": "Default edit: commands need approval.",
            "allow": "Command prefixes it may run unasked.",
            "instructions": "",
            "verify": "Shell command that must pass, else it tries again.",
            "retries": "",
            "after": "Task ids to finish first; it gets their outputs.",
            "timeout": "Seconds.",
            "budget_tokens": "",
            "budget_usd": "",
            "key": "Repeating a key starts no second task.",
        },
        "name runtime workdir permissions task",
        _ADDS,
    ),
    "send": Tool(
        "send",
        "Queue another task for an agent, which remembers earlier ones.",
        _plain("agent text verify retries after timeout key"),
        "id agent status",
        _ADDS,
    ),
    "wait": Tool(
        "wait",
        "Wait for tasks (ids) or agents (names), and get each `result`. Returns early for a "
        "request. If timed_out, call again.",
        _plain("tasks agents mode") | {"timeout": f"Seconds. Default {PATIENCE}."},
        "tasks timed_out hint",
        _READS,
    ),
    "result": Tool(
        "result",
        "A task's output so far. For more, pass `next` as offset.",
        _plain("task offset"),
        "id agent status attempt output error usage requests changed verified next file",
        _READS,
    ),
    "status": Tool(
        "status", "List agents, or one's subtree.", _plain("agent offset"), "agents next", _READS
    ),
    "report": Tool(
        "report", "What ended, and what needs you.", _plain("since offset"), "summary", _READS
    ),
    "peek": Tool(
        "peek",
        "An agent's latest text, tool calls and changed files.",
        _plain("agent cursor limit"),
        "events cursor reset files file",
        _READS,
    ),
    "steer": Tool(
        "steer",
        "Correct an agent as it works. Holds for later tasks too, unless once.",
        _plain("agent text once clear") | {"restart": "Stop its subtree and redo the task."},
        "name state delivered",
        _DESTROYS,
    ),
    "cancel": Tool(
        "cancel", "End a task and all it delegated.", _plain("task"), "id agent status", _DESTROYS
    ),
    "retry": Tool("retry", "Rerun a failed task.", _plain("task"), "id", _ADDS, "agent status"),
    "approve": Tool(
        "approve",
        "Allow a request, deny it (allow false), or answer its questions.",
        _plain("request allow reason answer"),
        "name state",
        _DESTROYS,
    ),
    "usage": Tool("usage", "Tokens and cost.", _plain("agent"), "total", _READS),
    "remove": Tool(
        "remove",
        "Delete an agent. force drops unmerged work.",
        _plain("agent force"),
        "name",
        _DESTROYS,
    ),
    "diff": Tool(
        "diff",
        "An agent's changes as a patch, or a list of files (stat) or hunks. For more, pass cursor.",
        _plain("agent path stat hunks since_review cursor offset"),
        "files skipped patch next",
        _READS,
    ),
    "discard": Tool(
        "discard",
        "Drop its changes, or only some paths or hunk ids.",
        _plain("agent only"),
        "files",
        _DESTROYS,
    ),
    "comment": Tool(
        "comment",
        "Note a fault at place PATH:LINE, for `review` to send.",
        _plain("agent place text"),
        "id",
        _ADDS,
        "path start end",
    ),
    "review": Tool(
        "review",
        "List comments, send them as a task, or get some by another runtime.",
        _plain("agent send by"),
        "comments",
        _ADDS,
    ),
    "merge": Tool(
        "merge",
        "Bring in an agent's worktree changes. resolve hands a conflict back. expect: a diff's id.",
        _plain("agent commit resolve only expect"),
        "status files conflicts skipped task",
        _DESTROYS,
        "commit warnings",
    ),
    "sync": Tool(
        "sync",
        "Bring new commits into its worktree.",
        _plain("agent resolve"),
        "status",
        _DESTROYS,
        "files conflicts task",
    ),
    "land": Tool(
        "land",
        "Commit agents' work in turn, each passing verify. Failures go back to them.",
        _plain("agents verify"),
        "finished",
        _DESTROYS,
    ),
    "flow": Tool(
        "flow",
        "Run or resume a graph of steps, a worktree each. name alone waits.",
        {
            "name": "",
            "text": "TOML: [[step]] name, text, needs, review (a runtime), land, spawn's options.",
            "cancel": "",
        },
        "status",
        _DESTROYS,
    ),
    "history": Tool(
        "history", "List an agent's turns.", _plain("agent offset"), "turns next", _READS
    ),
    "rewind": Tool(
        "rewind",
        "Make an agent forget the turns after `to`; files also undoes their edits.",
        _plain("agent to files undo"),
        "name files",
        _DESTROYS,
    ),
    "fork": Tool(
        "fork",
        "Copy an agent's memory and files, up to turn `to`.",
        _plain("agent name to runtime"),
        "name runtime workdir",
        _ADDS,
    ),
}


def listing() -> list[Json]:
    return [
        {
            "name": name,
            "description": tool.description,
            "inputSchema": _input_schema(tool.arguments()),
            "outputSchema": _record({key: _type(shape) for key, shape in tool.fields().items()}),
        }
        | ({"annotations": tool.hints} if tool.hints else {})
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
    return _type(shape)


def _type(shape: Any) -> Json:
    """Only the outermost type. A reply leaves out a field that would be null."""
    shape = validate.without_none(shape)
    if get_origin(shape) is Literal:
        shape = str
    return {"type": "object" if is_typeddict(shape) else _TYPES[get_origin(shape) or shape]}
