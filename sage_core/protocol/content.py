"""What a task can hold beside its text."""

ATTACHMENTS_HEADING = "\n\n## Attached from the editor\n\n"
"""What parts a message from its attachments. Stored histories hold it, so it cannot change."""

_IMAGES = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "gif": "gif", "webp": "webp"}


def media_type(name: str) -> str | None:
    """That of an image which models take, by its file's name. None for any other file."""
    _, dot, suffix = name.lower().rpartition(".")
    return f"image/{_IMAGES[suffix]}" if dot and suffix in _IMAGES else None
