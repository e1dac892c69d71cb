"""The vocabulary of a history: llayer's `{type, source, payload}`, plus `ts` and `task`.

Runtimes emit the events made here. The engine adds `message`, `steer` `{text}`, `approval`
(a request), `task` `{id, status, attempt, error}`, `turn` `{number, runtime, checkpoint}` and
`verify` `{command, passed, text}`. A reader skips any type that it does not know.
"""

from typing import NotRequired, TypedDict

from sage_core.base.json import Json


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


def tool_call(call_id: str, name: str, arguments: Json) -> Event:
    return event("tool_call", "assistant", id=call_id, name=name, arguments=arguments)


def tool_result(call_id: str, name: str, text: str, *, failed: bool = False) -> Event:
    flag = {"error": True} if failed else {}
    return event("tool_result", "tool", id=call_id, tool_name=name, text=text, **flag)


def error(text: str) -> Event:
    """A notice that something went wrong. It does not fail the turn: raising does."""
    return event("error", text=text)


def usage(input_tokens: int, output_tokens: int, cost: float | None = None) -> Event:
    """Spend since the turn's last `usage` event. Cost is in US dollars; None is unknown."""
    return event("usage", input_tokens=input_tokens, output_tokens=output_tokens, cost=cost)


def resume(conversation: str) -> Event:
    """The vendor's id for this conversation, which the next turn gets as `turn.resume`."""
    return event("resume", id=conversation)


def progress(text: str, done: int, total: int) -> Event:
    """A step of something slow, such as a download. Terminals draw it as a bar."""
    return event("progress", text=text, done=done, total=total)
