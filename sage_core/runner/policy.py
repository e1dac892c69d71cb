"""What a task does next. This is the whole of the policy, and it is pure."""

from typing import Literal, NamedTuple

from sage_core.base.errors import ResumeLost, Unavailable

Step = Literal[
    "afresh", "fall back", "wait", "steer", "collect", "verify", "repair", "fail", "finish"
]


class Facts(NamedTuple):
    failure: BaseException | None
    """What ended the last turn, if it did not end well."""
    resumed: bool
    can_fall_back: bool
    steered: bool
    """A steer for this task has not reached the model."""
    uncollected: bool
    verified: bool | None
    """None until `verify` has run since the last turn. A task without one counts as verified."""
    repairs_left: int
    can_wait: bool = False
    """It would rather wait for quota than fail."""


def next_step(facts: Facts) -> Step:
    if isinstance(facts.failure, ResumeLost) and facts.resumed:
        return "afresh"
    if isinstance(facts.failure, Unavailable) and facts.can_fall_back:
        return "fall back"
    if isinstance(facts.failure, Unavailable) and facts.can_wait:
        return "wait"
    if facts.failure:
        return "fail"
    if facts.steered:
        return "steer"
    if facts.uncollected:
        return "collect"
    if facts.verified is None:
        return "verify"
    if facts.verified:
        return "finish"
    return "repair" if facts.repairs_left else "fail"
