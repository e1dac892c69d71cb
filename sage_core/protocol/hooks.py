"""The user's hooks: the events that they can ask for."""

from typing import Literal, NamedTuple, cast

from sage_core.base.json import Json

Occasion = Literal["request", "done", "failed", "held", "landed", "flow"]


class Hook(NamedTuple):
    on: list[Occasion]
    run: str
    timeout: float = 30


def occasion_of(entry: Json) -> Occasion | None:
    """The event that an entry of the trace is. What was cancelled is none: someone chose that."""
    match entry:
        case {"type": "request" | "held" | "flow"}:
            return cast(Occasion, entry["type"])
        case {"type": "done", "status": "done"}:
            return "done"
        case {"type": "done", "status": "failed" | "interrupted"}:
            return "failed"
        case {"type": "land", "text": "landed"}:
            return "landed"
        case {"type": "land", "text": "conflict" | "failed" | "blocked"}:
            return "failed"
    return None
