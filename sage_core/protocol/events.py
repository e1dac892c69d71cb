"""The vocabulary of a history: llayer's `{type, source, payload}`, plus `ts` and `task`.

Runtimes emit the events made here. The engine adds `message`, `steer` `{text}`, `approval`
(a request), `task` `{id, status, attempt, error}`, `turn` `{number, runtime, checkpoint}` and
`verify` `{command, passed, text}`. A reader skips any type that it does not know.
"""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from sage_core.base.json import Json

ToolKind = Literal["read", "edit", "execute", "search", "fetch", "delegate", "other"]


class Todo(TypedDict):
    text: str
    status: Literal["pending", "in_progress", "completed"]


class ContextUse(TypedDict):
    """How full the model's context is, in tokens."""

    used: int
    size: int


class QuotaWindow(TypedDict):
    name: str
    used: float | None
    """The share of the allowance that is spent, from 0 to 1."""
    resets_at: float | None


class Event(TypedDict):
    type: str
    source: str
    payload: Json
    task: NotRequired[str]
    ts: NotRequired[float]


def event(kind: str, source: str = "system", /, **payload: object) -> Event:
    return {"type": kind, "source": source, "payload": payload}


def message(text: str, source: str = "user") -> Event:
    return event("message", source, text=text)


def token(text: str) -> Event:
    """A piece of the answer. A task's output is the last message that has any."""
    return {"type": "token", "source": "assistant", "payload": {"text": text}}


def message_complete() -> Event:
    return event("message_complete")


def thinking(text: str) -> Event:
    return event("thinking", "assistant", text=text)


def tool_call(
    call_id: str,
    name: str,
    arguments: Json,
    *,
    kind: ToolKind | None = None,
    title: str = "",
    diff: str = "",
) -> Event:
    """A `title` starts with a word for what it does: "Run make". A `diff` is a unified one."""
    known = _given(kind=kind, title=title, diff=diff)
    return event("tool_call", "assistant", id=call_id, name=name, arguments=arguments, **known)


def tool_result(call_id: str, name: str, text: str, *, failed: bool = False) -> Event:
    flag = {"error": True} if failed else {}
    return event("tool_result", "tool", id=call_id, tool_name=name, text=text, **flag)


def error(text: str) -> Event:
    """A notice that something went wrong. It does not fail the turn: raising does."""
    return event("error", text=text)


def notice(text: str) -> Event:
    """Something that a person should know and that is no fault, such as a compaction."""
    return event("notice", text=text)


def todo(entries: Sequence[Todo]) -> Event:
    """The model's to-do list: all of it, each time that it changes."""
    return event("todo", "assistant", entries=list(entries))


def quota(windows: Sequence[QuotaWindow]) -> Event:
    """How much of a subscription's allowances is spent."""
    return event("quota", windows=list(windows))


def usage(
    input_tokens: int,
    output_tokens: int,
    cost: float | None = None,
    *,
    cached_tokens: int = 0,
    context: ContextUse | None = None,
) -> Event:
    """Spend since the turn's last `usage` event. Cost is in US dollars; None is unknown.

    `cached_tokens` are those among the `input_tokens` that were read from a cache.
    """
    known = _given(cached_tokens=cached_tokens, context=context)
    return event(
        "usage", input_tokens=input_tokens, output_tokens=output_tokens, cost=cost, **known
    )


def resume(conversation: str) -> Event:
    """The vendor's id for this conversation, which the next turn gets as `turn.resume`."""
    return event("resume", id=conversation)


def progress(text: str, done: int, total: int) -> Event:
    """A step of something slow, such as a download. Terminals draw it as a bar."""
    return event("progress", text=text, done=done, total=total)


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value}
