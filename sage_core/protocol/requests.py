"""What an agent asks of whoever oversees it, as it is stored in `requests/` and shown by doors."""

from typing import Literal, NotRequired, TypedDict

Kind = Literal["command", "edit", "read", "other", "question", "plan"]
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
    needs_person: NotRequired[bool]
    rule: NotRequired[str | None]
    """What allowing it for good would save, if it can be."""


class RequestRecord(Asked):
    id: str
    agent: str
    task: str
    expires: float
    answer: Verdict | None
    by: NotRequired[str]
    """Who answered: a person or an agent, else the agent's level, "timeout" or "withdrawn"."""
    answered_at: NotRequired[float]
    reason: NotRequired[str]
    """What they said with their answer."""
    answers: NotRequired[list[str]]
    """One for each question."""
