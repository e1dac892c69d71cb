"""The images among a task's attachments: files that are named, and data that was pasted."""

import base64
import hashlib
import os
from pathlib import Path

from sage_core.api.caller import Caller
from sage_core.base.errors import SageError, UsageError
from sage_core.base.json import Json
from sage_core.protocol.content import image_suffix
from sage_core.store import drops


def load(caller: Caller, attachments: list[Json]) -> dict[str, bytes]:
    """Each image's bytes, by the name that it is stored under."""
    limit = caller.home.config().limits.message_bytes
    images: dict[str, bytes] = {}
    for each in attachments:
        data = _decoded(each["data"]) if "data" in each else _read(caller, each["path"], limit)
        drops.check_size(len(data) + sum(map(len, images.values())), limit)
        if not (suffix := image_suffix(data)):
            raise UsageError(
                f"{each['path'][-200:]} is not a PNG, JPEG, GIF or WebP image",
                hint="convert it to one of those",
            )
        images[f"{hashlib.sha256(data).hexdigest()[:16]}.{suffix}"] = data
    return images


def _decoded(data: str) -> bytes:
    try:
        return base64.b64decode(data, validate=True)
    except ValueError:
        raise UsageError("the data of an attachment must be base64") from None


def _read(caller: Caller, given: str, limit: int) -> bytes:
    path = Path(os.path.realpath(caller.folder / given.replace("\0", "")))
    if caller.model and not caller.may_read(path):
        raise SageError(
            f"you may not read {path}", code="forbidden", hint="attach an image in your workdir"
        )
    if not path.is_file():
        raise SageError(f"there is no image {path}", code="not_found", hint="check the path")
    with path.open("rb") as file:
        return file.read(limit + 1)
