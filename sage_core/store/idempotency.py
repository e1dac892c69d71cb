"""Keys: a sender that repeats a call with the same key gets the same task."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sage_core.base import files, locks
from sage_core.base.json import Json
from sage_core.store.home import AgentDir


class Key:
    """What an earlier call with this key set out to make. It may not have got that far."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self.earlier: Json = files.read_cache(path) if path else {}

    def reserve(self, agent: str, task: str) -> None:
        if self._path:
            files.write_json(self._path, {"agent": agent, "task": task}, sync=True)


@contextmanager
def held(sender: AgentDir, scope: str, key: str | None) -> Iterator[Key]:
    """A key of this sender's, kept from other calls for the length of the block."""
    if key is None:
        yield Key()
        return
    path = _path(sender, scope, key)
    with locks.locked(path.with_suffix(".lock")):
        yield Key(path)


def earlier(sender: AgentDir, scope: str, key: str) -> Json:
    """What a key has been used for, if anything. It writes nothing."""
    return Key(_path(sender, scope, key)).earlier


def _path(sender: AgentDir, scope: str, key: str) -> Path:
    import hashlib

    digest = hashlib.sha256(f"{scope}\0{key}".encode()).hexdigest()[:32]
    return sender / f"keys/{digest}.json"
