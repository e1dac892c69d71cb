"""What the verbs that move an agent's work return: merge, sync, land, pr and remove."""

from typing import Literal, TypedDict

from sage_core.protocol.requests import RequestRecord


class MergeOutcome(TypedDict):
    status: Literal["merged", "unchanged", "conflict", "undone"]
    files: list[str]
    conflicts: list[str]
    skipped: list[str]
    """Changed, but not carried: submodules, other repositories, links and very large new files."""
    commit: str | None
    before: str | None
    """A commit of the files as they were found on disk, kept as long as the worktree."""


class Merged(MergeOutcome):
    agent: str
    into: str
    """The root of the checkout."""
    branch: str | None
    message: str | None
    """That of the commit. A dry run gives the one that a commit would get."""
    verified: bool | None
    warnings: list[str]
    task: str | None
    """The task of resolving the conflicts."""


class Synced(TypedDict):
    agent: str
    status: Literal["synced", "unchanged", "conflict"]
    files: list[str]
    conflicts: list[str]
    task: str | None
    """The task of resolving the conflicts."""


LandingStatus = Literal[
    "landed", "unchanged", "waiting", "conflict", "failed", "blocked", "cancelled"
]


class Landing(TypedDict):
    """One agent in the merge queue."""

    agent: str
    status: LandingStatus
    """`blocked` is for a cause that the agent cannot mend, such as uncommitted edits in the way."""
    commit: str | None
    returns: int
    """How many times the work went back to the agent."""
    reason: str | None
    task: str | None
    """The task that it waits for."""
    requests: list[RequestRecord]
    warnings: list[str]


class Landed(TypedDict):
    entries: list[Landing]
    finished: bool


class Queued(TypedDict):
    """An agent's entry in the merge queue, as its folder holds it."""

    status: LandingStatus
    by: str
    into: str
    """The root of the checkout."""
    branch: str | None
    joined: float
    place: int
    """Among those that joined together."""
    builds_on: list[str]
    """The agents whose work it has, and so does not overtake."""
    verify: str | None
    retries: int
    message: str | None
    tasks: list[str]
    """Those that gave the work back."""
    commit: str | None
    """The commit that is on the branch, or was about to go there."""
    reason: str | None
    warnings: list[str]


class PullRequest(TypedDict):
    agent: str
    status: Literal["opened", "updated", "unchanged", "planned"]
    url: str | None
    branch: str
    base: str
    """The branch that it asks to be merged into."""
    commit: str | None
    message: str
    files: list[str]
    skipped: list[str]
    warnings: list[str]


class Kept(TypedDict):
    agent: str
    reason: str


class Removed(TypedDict):
    removed: list[str]
    kept: list[Kept]
