"""Events as text for people. Every door shows a history through this module."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from sage_core.base.json import Json
from sage_core.base.text import preview, printable
from sage_core.protocol.content import ATTACHMENTS_HEADING
from sage_core.protocol.events import Event

_TELLING = ("command", "cmd", "file_path", "path", "pattern", "query", "url", "text")
_FLOWING = ("token", "thinking")
_STEPS = ("tool_call", "tool_result", "approval")
_UNSEEN = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
"""Control characters, and those that reorder the text around them."""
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
    id: str = ""
    """The tool call, request or task that it is about."""
    status: str = ""

    @property
    def flows(self) -> bool:
        """Whether the next piece of the same kind carries on the same line."""
        return self.kind in _FLOWING

    @property
    def plain(self) -> str:
        """The piece for a view that has nothing but words to show its status with."""
        match self.kind:
            case "message" if self.detail:
                return self.text + ATTACHMENTS_HEADING + self.detail
            case "tool_result" if self.status:
                return f"{self.status}: {self.text}"
            case "approval":
                way = f" for `sage approve {self.id}`" if self.status == "waiting" else ""
                return f"{preview(self.text, 200)}: {self.status}{way}"
            case "task":
                return f"{self.id} {self.text}"
        return self.text


def piece(event: Event, workdir: str | None = None) -> Piece | None:
    """What an event shows, or None for bookkeeping and for types that we do not know.

    In the line that sums up a tool's call or result, paths start from the `workdir`.
    """
    kind, payload = event["type"], event["payload"]

    def field(name: str) -> str:
        return printable(str(payload.get(name) or ""))

    text = field("text")
    match kind:
        case "token" | "thinking" | "steer" | "error":
            return Piece(kind, text)
        case "message" if event.get("source") == "assistant":
            return Piece("token", text + "\n")
        case "message":
            said, _, attached = text.partition(ATTACHMENTS_HEADING)
            return Piece(kind, said, attached)
        case "tool_call":
            whole = json.dumps(payload.get("arguments", {}), ensure_ascii=False, indent=2)
            return Piece(kind, call_summary(payload, workdir), printable(whole), field("id"))
        case "tool_result":
            status = "failed" if payload.get("error") else ""
            start = preview(_from(workdir, text[:2000]), 100) or "(no output)"
            return Piece(kind, start, text, field("id"), status)
        case "approval":
            return Piece(kind, asked(payload), "", field("id"), field("answer") or "waiting")
        case "task" if payload.get("status") not in (None, "running"):
            status = "restarted" if payload["status"] == "queued" else field("status")
            why = field("error") or status
            told = why if why.startswith(status) else f"{status}: {why}"
            return Piece(kind, told, "", field("id"), status)
        case "verify":
            status = "passed" if payload.get("passed") else "failed"
            return Piece(
                kind, preview(f"verify {status}: {field('command')}", 200), text, "", status
            )
        case "progress":
            return Piece(kind, f"{text} {_bar(payload.get('done'), payload.get('total'))}")
    return None


def pieces(events: Iterable[Event], workdir: str | None = None) -> Iterator[Piece]:
    """What events show, with each run of text as one piece and an `end` after each message."""
    for kind, run in groupby(events, itemgetter("type")):
        if kind == "message_complete":
            yield Piece("end", "")
        elif kind not in _FLOWING:
            yield from filter(None, (piece(each, workdir) for each in run))
        elif text := printable("".join([str(each["payload"].get("text") or "") for each in run])):
            yield Piece(kind, text)


def call_summary(payload: Json, workdir: str | None = None) -> str:
    """A tool call on one line: its name, and the argument that says most."""
    arguments = payload.get("arguments") or {}
    if isinstance(arguments, dict):
        telling = next((arguments[key] for key in _TELLING if key in arguments), None)
        arguments = telling or (json.dumps(arguments, ensure_ascii=False) if arguments else "")
    return preview(_from(workdir, f"{payload.get('name', 'tool')} {arguments}"), 120)


def asked(request: Json) -> str:
    """What a request is for. A person vouches for all of it, so no character is left out."""
    text = str(request.get("command") or "")
    return re.sub(_UNSEEN, lambda found: ascii(found[0])[1:-1], text)


def paint(text: str, style: str | None) -> str:
    return f"\x1b[{style}m{text}\x1b[0m" if style and text else text


def _code(text: str) -> str:
    """A line as inline code, which Markdown shows as it is."""
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"`{text}`" if ticks == "`" else f"{ticks} {text} {ticks}"


def _from(workdir: str | None, text: str) -> str:
    return re.sub(rf"(?<!\S){re.escape(workdir)}/(?=\S)", "", text) if workdir else text


def _shortened(text: str) -> str:
    return text.rstrip() if len(text) <= 2000 else text[:2000] + "…"


def _quoted(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in _shortened(text).strip().split("\n"))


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
        return lead + paint(_MARKS.get(shown.kind, "") + _shortened(shown.plain), style) + "\n"

    def close(self) -> str:
        """End the line that is open, if one is."""
        ending, self._open = "\n" if self._open else "", None
        return ending


class Markdown:
    """Turns events into Markdown that only ever grows at its end, as a buffer needs."""

    def __init__(self, workdir: str | None = None) -> None:
        self._workdir = workdir
        self._last: str | None = None  # the kind of the piece before
        self._line = ""  # the start of the line that is not yet ended
        self._fence = ""  # what ends the code block that the model has left open
        self._resumed = ""  # the same, for a block that a steer has cut in two

    def feed(self, events: Iterable[Event]) -> str:
        return "".join(map(self._show, pieces(events, self._workdir)))

    def _show(self, shown: Piece) -> str:
        kind, last = shown.kind, self._last
        if kind == last and shown.flows:
            return self._flow(shown)
        if kind == "end":
            self._last, self._resumed = last if last in _STEPS else last and kind, ""
            return self._close()
        text = _block(shown)
        if not text.strip() or kind == last == "progress":
            return ""
        gap = "\n" if last and not (last in _STEPS and kind in _STEPS) else ""
        fence = self._resumed or self._fence
        lead, self._last = self._close() + gap, kind
        self._resumed = fence if kind == "steer" else ""
        if not shown.flows:
            return f"{lead}{text}\n"
        if kind == "thinking":
            lead += "> "
        elif fence and last == "steer":
            lead, self._fence = f"{lead}{fence}\n", fence
        return lead + self._flow(shown._replace(text=text.lstrip("\n")))

    def _flow(self, shown: Piece) -> str:
        if shown.kind == "thinking":
            self._line = ">"
            return shown.text.replace("\n", "\n> ")
        *ended, rest = (self._line + shown.text).split("\n")
        for line in ended:
            self._note_fence(line)
        self._line = rest[:80]
        return shown.text

    def _note_fence(self, line: str) -> None:
        if self._fence and re.fullmatch(rf"\s*{self._fence.strip()}+\s*", line):
            self._fence = ""
        elif not self._fence and (found := re.match(r" *(`{3,}(?!.*`)|~{3,})", line)):
            self._fence = found[0]

    def _close(self) -> str:
        """End the open line and code block, so that they cannot swallow what follows."""
        self._note_fence(self._line)
        ending = ("\n" if self._line else "") + (f"{self._fence}\n" if self._fence else "")
        self._line = self._fence = ""
        return ending


def _block(shown: Piece) -> str:
    text = shown.text
    match shown.kind:
        case "message" | "steer":
            first, _, rest = text.strip().partition("\n")
            if len(first) > 200:
                first, rest = preview(first), text
            heading = f"## {first}" if shown.kind == "message" else f"### » {first}"
            quotes = (_quoted(each) for each in (rest, shown.detail) if each.strip())
            return "\n\n".join([heading, *quotes])
        case "tool_call":
            name, _, argument = text.partition(" ")
            return f"- **{name}** {_code(argument)}" if argument else f"- **{name}**"
        case "tool_result":
            return f"  ✗ {_code(text)}" if shown.status else f"  ↳ {_code(preview(text, 48))}"
        case "approval" if shown.status == "waiting":
            return f"  ? needs approval: {_code(preview(text, 200))}"
        case "approval":
            return f"  {_sign(shown)} {shown.status}: {_code(preview(text, 200))}"
        case "task" | "verify" | "error":
            first, _, rest = _shortened(text).partition("\n")
            return f"{_sign(shown)} {first}" + (f"\n{_quoted(rest)}" if rest else "")
    return text


def _sign(shown: Piece) -> str:
    return "✓" if shown.status in ("done", "passed", "allowed") else "✗"
