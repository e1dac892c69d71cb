"""The images that were sent to an agent, each in `images/` under the hash of its bytes."""

from collections.abc import Mapping

from sage_core.base import files
from sage_core.base.errors import SageError
from sage_core.protocol.content import media_type
from sage_core.store.home import AgentDir


def save(folder: AgentDir, images: Mapping[str, bytes]) -> None:
    for name, data in images.items():
        (folder / "images").mkdir(exist_ok=True)
        files.write(folder / "images" / name, [data], sync=True)


def read(folder: AgentDir, name: str) -> bytes:
    if name not in files.names(folder / "images") or not media_type(name):
        raise SageError(
            f"there is no image {name[:80]!r} in {folder / 'images'}",
            code="not_found",
            hint="send the task again, with the image attached",
        )
    return (folder / "images" / name).read_bytes()
