"""A task's output, as a fold over its events: the last message that has any text."""

from collections import deque
from collections.abc import Iterable

from sage_core.protocol.events import Event

_KEPT = 64 << 20
"""The characters kept of an endless message. The history has the rest."""
_BOUNDS = ("message_complete", "tool_call", "turn")


class Output:
    def __init__(self) -> None:
        self._pieces: deque[str] = deque()
        self._size = 0
        self._complete = False

    def feed(self, event: Event) -> None:
        if text := _said(event):
            if self._complete:
                self._pieces, self._size, self._complete = deque(), 0, False
            self._pieces.append(text)
            self._size += len(text)
            while self._size > _KEPT and len(self._pieces) > 1:
                self._size -= len(self._pieces.popleft())
        elif event["type"] in _BOUNDS:
            self._complete = True

    @property
    def text(self) -> str:
        return "".join(self._pieces)


def from_the_end(latest_first: Iterable[Event]) -> str:
    """The same text, reading no further back than where it begins."""
    pieces: list[str] = []
    size = 0
    for event in latest_first:
        text = _said(event)
        size += len(text)
        if pieces and (size > _KEPT or event["type"] in _BOUNDS):
            break
        if text:
            pieces.append(text)
    return "".join(reversed(pieces))


def _said(event: Event) -> str:
    text = event["payload"].get("text")
    return text if event["type"] == "token" and isinstance(text, str) else ""
