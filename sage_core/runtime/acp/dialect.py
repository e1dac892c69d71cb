"""How an agent's tool calls read. A call is the protocol's `ToolCall`, with its updates applied."""

from dataclasses import dataclass
from pathlib import Path

import orjson

from sage_core.protocol.events import Todo, ToolKind
from sage_core.runtime import Json, Request, unified_diff

_KINDS: dict[str, ToolKind] = {
    "read": "read",
    "edit": "edit",
    "delete": "edit",
    "move": "edit",
    "search": "search",
    "execute": "execute",
    "fetch": "fetch",
}
_TODO_STATES = ("pending", "in_progress", "completed")


@dataclass
class Dialect:
    """The standard's reading. A subclass says where its vendor departs from that."""

    name: str
    login: str
    """What a user does to log in."""
    workdir: Path
    asks: bool = True
    """Whether it asks before each edit and command, without which it cannot be held to a plan."""

    def amend(self, update: Json) -> Json:
        """A `session/update` as the standard would have it."""
        return update

    def model(self, result: Json) -> str | None:
        """From a prompt's result, the model to estimate its cost by."""
        return None

    def tool(self, call: Json) -> str:
        """The name of the tool behind a call."""
        return str(call.get("name") or call.get("kind") or "tool")

    def kind(self, call: Json) -> ToolKind | None:
        return _KINDS.get(call.get("kind", ""))

    def arguments(self, call: Json) -> Json:
        if isinstance(given := call.get("rawInput"), dict):
            return given
        return {"title": call["title"]} if call.get("title") else {}

    def paths(self, call: Json) -> list[str]:
        """The files that a call touches."""
        places = (*call.get("locations", ()), *call.get("content", ()))
        return list(dict.fromkeys(place["path"] for place in places if "path" in place))

    def diff(self, call: Json) -> str:
        return "".join(
            unified_diff(each["path"], each.get("oldText"), each.get("newText"), self.workdir)
            for each in call.get("content", ())
            if each.get("type") == "diff"
        )

    def output(self, call: Json) -> str:
        """What a tool gave back, as text."""
        parts = []
        for item in call.get("content") or ():
            match item:
                case {"type": "content", "content": {"text": str(text)}}:
                    parts.append(text)
                case {"type": "diff", "path": path}:
                    parts.append(f"edited {path}")
        if parts or (raw := call.get("rawOutput")) is None:
            return "\n".join(parts)
        return raw if isinstance(raw, str) else orjson.dumps(raw).decode()

    def escapes(self, call: Json) -> bool:
        """Whether a call starts work that will ask for nothing, which only `full` allows."""
        return False

    def requests(self, call: Json) -> list[Request]:
        """What must be allowed for a call to go ahead."""
        tool, kind, given = self.tool(call), call.get("kind"), self.arguments(call)
        if kind == "execute" and isinstance(given.get("command"), str):
            return [Request(tool, given["command"])]
        paths = self.paths(call)
        if kind in ("edit", "delete", "move") and paths:
            return [Request(tool, f"{kind} {', '.join(paths)}", "edit", paths, self.diff(call))]
        if kind == "switch_mode" and (plan := self.output(call)):
            return [Request(tool, kind="plan", plan=plan)]
        about = f"{tool} {_in_words(given)}".strip()
        if kind in ("read", "search"):
            return [Request(tool, about, "read", paths or ["/"])]  # unnamed, it may be anywhere
        return [Request(tool, about, "other", paths)]


def todos(entries: list[Json]) -> list[Todo]:
    """The entries of a plan. One that was cancelled is left out."""
    return [
        {"text": str(each.get("content", "")), "status": each["status"]}
        for each in entries
        if isinstance(each, dict) and each.get("status") in _TODO_STATES
    ]


def _in_words(arguments: Json) -> str:
    """All of them, since what is approved must be what was shown."""
    return ", ".join(
        f"{name}: {value if isinstance(value, str) else orjson.dumps(value).decode()}"
        for name, value in arguments.items()
    )
