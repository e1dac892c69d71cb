"""A task's output, as a fold over its events: the last message that has any text."""

from collections import deque

from sage_core.events import Event

_KEPT = 64 << 20
"""The characters kept of an endless message. The history has the rest."""


class Answer:
    def __init__(self) -> None:
        self._pieces: deque[str] = deque()
        self._size = 0
        self._complete = False

    def feed(self, event: Event) -> None:
        kind, text = event["type"], event["payload"].get("text")
        if kind == "token" and text and isinstance(text, str):
            if self._complete:
                self._pieces, self._size, self._complete = deque(), 0, False
            self._pieces.append(text)
            self._size += len(text)
            while self._size > _KEPT and len(self._pieces) > 1:
                self._size -= len(self._pieces.popleft())
        elif kind in ("message_complete", "tool_call", "turn"):
            self._complete = True

    @property
    def text(self) -> str:
        return "".join(self._pieces)
