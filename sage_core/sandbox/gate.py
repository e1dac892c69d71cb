"""Which hosts the sandbox may reach: those that are listed, and those that someone allows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import anyio

from sage_core.protocol import events
from sage_core.protocol.hosts import Host
from sage_core.runtime import Channel, Request

_MOST_REQUESTS = 20
"""In one turn. Further hosts are refused unasked, so that a scan buries nobody in requests."""


class Gate:
    def __init__(self, listed: Sequence[Host], refused: Sequence[Host]) -> None:
        self.listed = listed
        self._refused = refused
        self._channel: Channel | None = None
        self._answers: dict[str, bool] = {}
        self._turns_to_ask: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._waiting: set[anyio.CancelScope] = set()

    @contextmanager
    def asking(self, channel: Channel | None) -> Iterator[None]:
        """Put other hosts to whoever oversees a turn. An answer holds until the block ends."""
        self._channel = channel
        try:
            yield
        finally:
            self._channel = None
            self._answers.clear()
            self._turns_to_ask.clear()
            for scope in self._waiting:
                scope.cancel()

    async def permit(self, host: Host) -> bool:
        if any(each.covers(host) for each in self.listed):
            return True
        if any(each.covers(host) for each in self._refused):
            return False
        is_new = host.rule not in self._turns_to_ask
        if not (channel := self._channel) or (is_new and len(self._turns_to_ask) >= _MOST_REQUESTS):
            return False
        with anyio.CancelScope() as scope:
            self._waiting.add(scope)
            try:
                async with self._turns_to_ask[host.rule]:
                    if host.rule not in self._answers:
                        self._answers[host.rule] = await _ask(channel, host)
                    return self._answers[host.rule]
            finally:
                self._waiting.remove(scope)
        return False


async def _ask(channel: Channel, host: Host) -> bool:
    allowed = await channel.ask(Request("network", host.rule, "host"))
    if not allowed:
        remedy = f'add "{host.rule}" to `hosts` under [sandbox] in config.toml'
        channel.emit(events.notice(f"the sandbox blocked {host.rule}; to allow it, {remedy}"))
    return allowed
