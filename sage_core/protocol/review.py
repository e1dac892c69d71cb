"""What a review is made of: changed files, hunks and comments."""

from typing import Literal, TypedDict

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
