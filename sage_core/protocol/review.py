"""What a review is made of: turns, changed files, hunks and comments."""

from typing import Literal, NotRequired, TypedDict

FileStatus = Literal["added", "modified", "deleted", "renamed"]


class ChangedFile(TypedDict):
    path: str
    old_path: str
    status: FileStatus
    added: int
    removed: int
    binary: bool


class Hunk(TypedDict):
    """A part of a diff that can be kept or discarded by itself."""

    id: str
    """It stays the same while the hunk's own lines do."""
    path: str
    start: int
    """Its first line in the new file, counting the lines of context."""
    patch: str
    """From its `@@` line on. For a rename, a mode or a binary file, what git says of that."""


class DiffView(TypedDict):
    agent: str
    root: str
    """The checkout that the paths start from."""
    id: str
    """That of all these changes, whichever `path` was asked for. Pass it as `expect`."""
    files: list[ChangedFile]
    hunks: list[Hunk]
    patch: str
    skipped: list[str]
    """What may have changed but is not compared: large files, and other repositories."""
    overlaps: list[str]
    """The files whose changes include someone else's later edits to the same lines."""
    cursor: str | None
    """With a `limit`, what gives the next page of the patch. Only the first lists the files."""
    before: NotRequired[str | None]
    """With the `path` of a file, its text. Null if it is not text."""
    after: NotRequired[str | None]


class Discarded(TypedDict):
    agent: str
    files: list[str]
    """Those that were written."""
    before: str | None
    """A commit that holds them as they were."""


_Written = TypedDict("_Written", {"from": str})


class Comment(_Written):
    """A remark on an agent's code. `from` is `cli` for a person, an agent, or a runtime."""

    id: str
    path: str
    """Empty for a remark on the work as a whole."""
    start: int
    """Its first line as the file is now, from 1. It is 0 for a remark on the whole file."""
    end: int
    text: str
    code: str
    """The lines as they were when it was made."""
    outdated: bool
    """Those lines have been changed since."""
    state: Literal["open", "sent"]
    task: str | None
    """The task that gave it to the agent."""
    ts: float


def place_of(comment: Comment) -> str:
    """As `comment` takes it. Empty for the work as a whole."""
    lines = "-".join(map(str, dict.fromkeys((comment["start"], comment["end"]))))
    return f"{comment['path']}:{lines}" if comment["start"] else comment["path"]


class Review(TypedDict):
    agent: str
    root: str
    comments: list[Comment]
    task: str | None
    """The task that `send` made."""
    reviewing: list[str]
    """The tasks of reviewers that are still at work."""


class TurnView(TypedDict):
    turn: int
    text: str
    task: str | None
    status: str | None
    """How its task ended, if this was that task's last turn."""
    runtime: str | None
    ts: float | None
    checkpoint: str | None
    """The commit that holds the files just before it."""
    checkpoint_after: str | None
    """The one that holds them as it left them."""


class Turns(TypedDict):
    agent: str
    turns: list[TurnView]


class RewoundFile(TypedDict):
    path: str
    status: FileStatus
    """What the rewind does to it."""
