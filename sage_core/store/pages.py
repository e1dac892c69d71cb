"""Reading a finished task's output a page at a time.

In the result's JSON, no character has a place that can be found without reading all before it.
So the first page of a large output leaves a copy in `run/` in which all have the same width.
"""

from contextlib import suppress
from itertools import chain

from sage_core.base import files
from sage_core.store.task import Task

_LARGE = 256 << 10
_ENCODING, _WIDTH = "utf-32-le", 4


def output(task: Task, offset: int, limit: int) -> str:
    """Each agent keeps one such copy, of the output that was paged last."""
    try:
        stat = task.file("result").stat()
    except FileNotFoundError:
        return ""
    copy = task.folder / "run/paged"
    stamp = f"{task.id} {stat.st_mtime_ns} {stat.st_size}\n".encode()
    with suppress(FileNotFoundError), open(copy, "rb") as file:
        if file.readline() == stamp:
            file.seek(len(stamp) + min(offset, stat.st_size) * _WIDTH)
            return file.read(min(limit, stat.st_size) * _WIDTH).decode(_ENCODING)
    whole = task.outcome().get("output", "")
    if stat.st_size > _LARGE:
        pieces = (whole[at : at + _LARGE] for at in range(0, len(whole), _LARGE))
        encoded = (each.encode(_ENCODING, "replace") for each in pieces)
        with suppress(OSError):  # on a full disk, the next page reads it all again
            files.write(copy, chain([stamp], encoded))
    return whole[offset : offset + limit]
