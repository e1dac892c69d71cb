"""Hosts as people name them: `example.com`, `*.example.com`, `localhost:5432` or a URL."""

import re
from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

_PORTS = {"http": 80, "https": 443, "ws": 80, "wss": 443}
_NAME = r"(\*\.)?[a-z0-9_][a-z0-9_.-]{0,252}|[0-9a-f:.]+"
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


class Host(NamedTuple):
    name: str
    port: int | None

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.port is None else f"{name}:{self.port}"

    @property
    def is_local(self) -> bool:
        return self.name in _LOOPBACK

    @property
    def rule(self) -> str:
        """What allows it from now on. The ports of the web go without saying."""
        return str(self._replace(port=None) if self.port in _PORTS.values() else self)

    def covers(self, other: "Host") -> bool:
        """Without a port, it covers those of the web."""
        below = self.name.startswith("*.") and other.name.endswith(self.name[1:])
        ports = _PORTS.values() if self.port is None else [self.port]
        return (below or self.name == other.name) and other.port in ports


def parse(text: str) -> Host | None:
    try:
        url = urlsplit(text if "://" in text else f"//{text}")
        name, port = (url.hostname or "").rstrip("."), url.port or _PORTS.get(url.scheme)
    except ValueError:
        return None
    return Host(name, port) if re.fullmatch(_NAME, name) else None


def parse_all(texts: Iterable[str]) -> list[Host]:
    return [host for text in texts if (host := parse(text))]
