"""Tokens, cost, context and a subscription's allowances, as the CLI reports them."""

from sage_core.runtime import Event, Json, events

_CACHED = "cache_read_input_tokens cacheReadInputTokens"
_IN = f"input_tokens inputTokens cache_creation_input_tokens cacheCreationInputTokens {_CACHED}"
_OUT = "output_tokens outputTokens"


class Meter:
    def __init__(self) -> None:
        self.model = ""
        self._billed: list[Json] = []
        self._size: int | None = None

    def step(self, usage: Json) -> Event:
        """One reply of the model's."""
        self._billed.append(usage)
        taken, given, cached = (_count([usage], kind) for kind in (_IN, _OUT, _CACHED))
        return events.usage(taken, given, cached_tokens=cached, context=self._context())

    def settle(self, result: Json) -> Event | None:
        """The cost, and the tokens that no stream showed, such as its own sub-agents'."""
        # `total_cost_usd` will not do: it runs on from the conversation's earlier turns.
        models = result.get("model_usage_since_last_result", {})
        totals = list(models.values()) or [result.get("usage", {})]
        costs = [each["costUSD"] for each in models.values() if each.get("costBasis") != "unknown"]
        cost = sum(costs) if models and len(costs) == len(models) else None
        taken, given, cached = (
            max(0, _count(totals, kind) - _count(self._billed, kind))
            for kind in (_IN, _OUT, _CACHED)
        )
        self._size = models.get(self.model, {}).get("contextWindow", self._size)
        context = self._context()
        self._billed.clear()
        if not (cost or taken or given or context):
            return None
        return events.usage(taken, given, cost, cached_tokens=cached, context=context)

    def _context(self) -> events.ContextUse | None:
        used = _count(self._billed[-1:], f"{_IN} {_OUT}")
        return {"used": used, "size": self._size} if used and self._size else None


def quota(info: Json) -> list[events.QuotaWindow]:
    windows = dict(info.get("unifiedWindows") or {})
    if name := info.get("rateLimitType"):
        spent = {"utilization": 1.0} if info.get("status") == "rejected" else {}
        windows[name] = info | windows.get(name, {}) | spent
    return [
        {"name": name, "used": window.get("utilization"), "resets_at": window.get("resetsAt")}
        for name, window in windows.items()
    ]


def _count(usages: list[Json], names: str) -> int:
    return sum(usage.get(name) or 0 for usage in usages for name in names.split())
