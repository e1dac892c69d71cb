"""The bounds of a model's messages, which most vendors leave to the reader of their stream."""

from collections.abc import Callable

from sage_core.protocol import events
from sage_core.protocol.events import Event


class Messages:
    """Emits a model's text, and one `message_complete` after each message that had any."""

    def __init__(self, emit: Callable[[Event], None]) -> None:
        self.open = False
        """Whether a message has begun and not ended."""
        self._emit = emit

    def add(self, text: str) -> None:
        if text:
            self.open = True
            self._emit(events.token(text))

    def end(self, whole: str = "") -> None:
        """End the message. Its `whole` text is used if none of it was streamed."""
        if not self.open:
            self.add(whole)
        if self.open:
            self.open = False
            self._emit(events.message_complete())
