"""The context of a history file."""

from pathlib import Path

from sage_core.events import Json
from sage_core.history import parse
from sage_core.model.reducer import Limits, reduce


def recall(history: Path, *, max_tokens: int) -> list[Json]:
    """What an agent remembers at the start of a turn, as Ollama's messages."""
    if not history.exists():
        return []
    with history.open("rb") as file:
        return reduce(filter(None, map(parse, file)), Limits(max_tokens=max_tokens))
