"""Writes that a crash cannot tear.

State files use the standard library's JSON, since importing orjson takes longer than the rest
of `sage send`. Histories and streams, where throughput counts, use orjson.
"""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from sage_core.base.errors import SageError
from sage_core.base.json import Json, loads
from sage_core.base.text import decode


def write(
    path: Path, data: str | Iterable[bytes], *, sync: bool = False, mode: int = 0o666
) -> None:
    """Replace a file whole or not at all. With `sync`, it also survives a power cut."""
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.writelines([data.encode(errors="replace")] if isinstance(data, str) else data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        move(draft, path, sync=sync)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink()
        if isinstance(error, OSError):
            error.filename = str(path)
        raise


def rewrite(path: Path, data: str | Iterable[bytes]) -> None:
    """Replace a file that a person may keep: a link to it stays a link, and its mode stays."""
    target, mode = path.resolve(), 0o666
    with suppress(FileNotFoundError):
        mode = target.stat().st_mode
    write(target, data, sync=True, mode=mode)


def write_json(path: Path, value: object, *, sync: bool = False) -> None:
    write(path, json.dumps(value, ensure_ascii=False) + "\n", sync=sync)


def move(source: Path, target: Path, *, sync: bool = False) -> None:
    os.rename(source, target)
    if sync:
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def read_text(path: Path | str) -> str:
    """A file as clean text. One that is missing is empty."""
    try:
        with open(path, "rb", buffering=0) as file:
            return decode(file.readall())
    except (FileNotFoundError, NotADirectoryError):
        return ""


def read_json(path: Path | str) -> Json:
    """A file's JSON object. One that is missing or empty gives an empty object."""
    try:
        value = loads(read_text(path).strip() or "{}")
    except ValueError as error:
        raise _damaged(f"{path} is not valid JSON ({error})") from None
    if not isinstance(value, dict):
        raise _damaged(f"{path} must hold a JSON object")
    return value


def read_cache(path: Path | str) -> Json:
    """Like `read_json`, for a file that can be done without: damage counts as absence."""
    try:
        return read_json(path)
    except SageError:
        return {}


def names(folder: Path | str) -> list[str]:
    """What a folder holds, without dotfiles. A missing folder is empty."""
    try:
        return [name for name in os.listdir(folder) if not name.startswith(".")]
    except (FileNotFoundError, NotADirectoryError):
        return []


def append_lines(descriptor: int, data: bytes) -> None:
    """Add lines to a locked log, on a new line even after a torn one, and whole or not at all."""
    size = os.lseek(descriptor, 0, os.SEEK_END)
    if size and os.pread(descriptor, 1, size - 1) != b"\n":
        data = b"\n" + data
    try:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
    except OSError:
        os.ftruncate(descriptor, size)
        raise


def _damaged(problem: str) -> SageError:
    return SageError(problem, code="damaged", hint="mend it or delete it")
