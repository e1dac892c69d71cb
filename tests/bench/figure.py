"""What a benchmark reports. Each module here has a `figures()` that yields these."""

import statistics
import time
from typing import NamedTuple


class Figure(NamedTuple):
    name: str
    measured: str
    baseline: str
    """What it is compared with, from the same run."""
    target: str
    met: bool


def seconds(action):
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def medians(*actions, rounds=30):
    """The median time of each action. They take turns, so that noise falls on all alike."""
    samples = [[seconds(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def ms(duration):
    return f"{duration * 1000:.1f} ms"
