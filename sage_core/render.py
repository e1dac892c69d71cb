"""Events as text for people. Every door shows a history through this module."""

import json
from typing import NamedTuple

from sage_core.events import Event, Json
from sage_core.text import preview, printable

_TELLING = ("command", "cmd", "file_path", "path", "pattern", "query", "url", "text")
_STYLES = {
    "message": "1",
    "steer": "1;35",
    "thinking": "2;3",
    "tool_call": "36",
    "tool_result": "2",
    "approval": "33",
    "error": "31",
    "task": "2",
    "progress": "2",
}
_MARKS = {
    "message": "> ",
    "steer": "» ",
    "tool_call": "→ ",
    "tool_result": "  ← ",
    "approval": "? ",
    "error": "✗ ",
    "verify": "— ",
    "task": "— ",
}


class Piece(NamedTuple):
    """What one event shows."""

    kind: str
    text: str
    detail: str = ""
    """The rest, for a view that can fold it."""

    @property
    def flows(self) -> bool:
        """Whether the next piece of the same kind carries on the same line."""
        return self.kind in ("token", "thinking")


def piece(event: Event) -> Piece | None:
    """What an event shows, or None for bookkeeping and for types that we do not know."""
    kind, payload = event["type"], event["payload"]
    text = printable(str(payload.get("text", "")))
    match kind:
        case "message" if event.get("source") == "assistant":
            return Piece("token", text + "\n")
        case "token" | "thinking" | "message" | "steer" | "error":
            return Piece(kind, text)
        case "tool_call":
            whole = json.dumps(payload.get("arguments", {}), ensure_ascii=False, indent=2)
            return Piece(kind, call_summary(payload), printable(whole))
        case "tool_result":
            mark = "failed: " if payload.get("error") else ""
            return Piece(kind, mark + (preview(text, 100) or "(no output)"), text)
        case "approval":
            answer = payload.get("answer") or f"waiting for `sage approve {payload.get('id')}`"
            return Piece(kind, preview(f"{payload.get('command')}", 200) + f": {answer}")
        case "task" if payload.get("status") not in (None, "running"):
            state = "restarted" if payload["status"] == "queued" else payload["status"]
            why = f": {payload['error']}" if payload.get("error") else ""
            return Piece(kind, printable(f"{payload.get('id')} {state}{why}"))
        case "verify":
            verdict = "passed" if payload.get("passed") else "failed"
            return Piece(kind, preview(f"verify {verdict}: {payload.get('command')}", 200), text)
        case "progress":
            return Piece(kind, f"{text} {_bar(payload.get('done'), payload.get('total'))}")
    return None


def call_summary(payload: Json) -> str:
    """A tool call on one line: its name, and the argument that says most."""
    arguments = payload.get("arguments") or {}
    if isinstance(arguments, dict):
        telling = next((arguments[key] for key in _TELLING if key in arguments), None)
        arguments = telling or (json.dumps(arguments, ensure_ascii=False) if arguments else "")
    return preview(f"{payload.get('name', 'tool')} {arguments}", 120)


def paint(text: str, style: str | None) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style and text else text


def _bar(done: object, total: object) -> str:
    if not (isinstance(done, int) and isinstance(total, int) and total > 0):
        return ""
    share = min(max(done / total, 0), 1)
    return f"[{'#' * round(share * 24):<24}] {share:.0%}"


class Transcript:
    """Turns events, one at a time, into plain text or text for a terminal."""

    def __init__(self, *, colour: bool = False) -> None:
        self._colour = colour
        self._open: str | None = None  # the kind of piece whose line is not yet ended

    def feed(self, event: Event) -> str:
        shown = piece(event)
        if shown is None:
            return self.close() if event["type"] == "message_complete" else ""
        if not shown.text:
            return ""
        style = _STYLES.get(shown.kind) if self._colour else None
        lead = "" if self._open == shown.kind else self.close()
        if shown.flows:
            self._open = None if shown.text.endswith("\n") else shown.kind
            return lead + paint(shown.text, style)
        if shown.kind == "progress" and self._colour:
            self._open = shown.kind
            return f"{lead}\r\x1b[K{paint(shown.text, style)}"
        text = shown.text.rstrip() if len(shown.text) <= 2000 else shown.text[:2000] + "…"
        return lead + paint(_MARKS.get(shown.kind, "") + text, style) + "\n"

    def close(self) -> str:
        """End the line that is open, if one is."""
        ending, self._open = "\n" if self._open else "", None
        return ending
