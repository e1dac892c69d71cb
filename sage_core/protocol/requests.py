"""What an agent asks of whoever oversees it, as it is stored in `requests/` and shown by doors."""

from typing import Literal, NotRequired, TypedDict

Kind = Literal["command", "edit", "read", "other", "host", "question", "plan"]
Verdict = Literal["allowed", "denied", "expired"]

DECISIONS = ("question", "plan")
"""The kinds that ask for no right, so no level settles them and any overseer may answer."""


class Question(TypedDict):
    text: str
    options: list[str]
    """Suggestions: any text is an answer."""
    details: NotRequired[list[str]]
    """What each option means."""
    multiple: NotRequired[bool]
    """Whether the answer may name several options, with commas between them."""


class Asked(TypedDict):
    tool: str
    command: str
    """The shell command, or for another kind a line that tells a person what is asked."""
    kind: Kind
    paths: list[str]
    cwd: str
    diff: NotRequired[str]
    questions: NotRequired[list[Question]]
    plan: NotRequired[str]
    warning: NotRequired[str]
    """Why this is more than it seems. With one, only the `full` level allows it unasked."""
    needs_person: NotRequired[bool]
    """No level, rule or agent can allow it."""
    rule: NotRequired[str | None]
    """What allowing it for good would save, if it can be."""


class Reply(TypedDict, total=False):
    reason: str
    """What was said with the answer."""
    answers: list[str]
    """One for each question."""
    by_person: bool


class RequestRecord(Asked, Reply):
    id: str
    agent: str
    task: str
    expires: float
    answer: Verdict | None
    by: NotRequired[str]
    """Who answered: a person or an agent, else the agent's level, "timeout" or "withdrawn"."""
    answered_at: NotRequired[float]
