"""What a task can hold beside its text."""

ATTACHMENTS_HEADING = "\n\n## Attached from the editor\n\n"
"""What parts a message from its attachments. Stored histories hold it, so it cannot change."""

_IMAGES = {"png": "png", "jpg": "jpeg", "jpeg": "jpeg", "gif": "gif", "webp": "webp"}


def media_type(name: str) -> str | None:
    """That of an image which models take, by its file's name. None for any other file."""
    _, dot, suffix = name.lower().rpartition(".")
    return f"image/{_IMAGES[suffix]}" if dot and suffix in _IMAGES else None


def image_suffix(data: bytes) -> str | None:
    """The suffix that these bytes call for. Vendors refuse an image that goes by another."""
    if data[:4] + data[8:12] == b"RIFFWEBP":
        return "webp"
    signatures = {"png": b"\x89PNG\r\n\x1a\n", "jpg": b"\xff\xd8\xff", "gif": b"GIF8"}
    return next((suffix for suffix, start in signatures.items() if data.startswith(start)), None)
