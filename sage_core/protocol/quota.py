"""What is known of the vendors' allowances."""

from typing import TypedDict

from sage_core.protocol.events import QuotaWindow
from sage_core.protocol.tasks import Held

_LENGTHS = {"five_hour": "5 h", "seven_day": "7 d"}


class VendorQuota(TypedDict):
    runtime: str
    """For an agent that names a server in its options, `RUNTIME@HOST`."""
    windows: list[QuotaWindow]
    """As last reported, without those that have been reset since."""
    reported_at: float | None
    held: Held | None
    warning: str | None
    """Set when an allowance is nearly spent."""
    summary: str
    """The fullest allowance in a few words, such as `codex 93% of 5 h`."""


class Quota(TypedDict):
    vendors: list[VendorQuota]


def share(window: QuotaWindow) -> str:
    """Such as `93% of 5 h`."""
    name = window["name"]
    for key, length in _LENGTHS.items():
        name = name.replace(key, length)
    used = "an unknown share" if window["used"] is None else f"{window['used']:.0%}"
    return f"{used} of {name.replace('_', ' ')}"
