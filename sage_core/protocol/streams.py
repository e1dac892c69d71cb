"""What the client's streams give, and what the language server makes of it for an editor."""

from typing import Literal, NotRequired, TypedDict

from sage_core.base.json import Json
from sage_core.protocol.events import ContextUse, Event
from sage_core.protocol.flows import FlowView
from sage_core.protocol.quota import VendorQuota
from sage_core.protocol.requests import RequestRecord
from sage_core.protocol.results import AgentView

ChoiceName = Literal["allow", "always", "deny", "answer"]


class Stretch(TypedDict):
    """A stretch of an agent's history."""

    agent: str
    cursor: str
    reset: bool
    """These events follow no others: there was no cursor, or the history was cut."""
    earlier: bool
    """In a batch that resets, whether older events exist."""
    context: NotRequired[ContextUse]
    """For an editor, how full the context is, if this stretch says."""


class Batch(Stretch):
    events: list[Event]


class LiveAgent(AgentView):
    """An agent in a stream. Its `silent` is null, since that would change every second."""

    activity: str | None
    """The running task's latest tool call, on one line."""
    review: str | None
    """It changes with the agent's comments, keeps and discards. Null before the first."""


class Choice(TypedDict):
    """An answer to a request that needs no typing."""

    name: ChoiceName
    title: str
    arguments: Json
    """For `approve`. A `reason` may be added."""


class OfferedRequest(RequestRecord):
    """A request as an editor gets it, with the control characters of its command, diff and rule
    spelled out."""

    always: bool
    """Whether it can be saved as a rule."""
    choices: list[Choice]


class OverviewNews(TypedDict):
    """`sage/overview`."""

    vendors: list[VendorQuota]
    flows: list[FlowView]
    """Those that run, and those that ended in the last day."""


class AgentNews(TypedDict):
    """`sage/agents`. Each of an agent's `requests` is an `OfferedRequest`."""

    agents: list[LiveAgent]
    removed: NotRequired[list[str]]
    reset: NotRequired[bool]
