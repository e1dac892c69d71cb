"""An agent's queue: messages that were sent, and files that were dropped.

A message is in the queue once its record has a `seq`. Any other file in the inbox is a drop, to
be admitted or rejected. Everything here needs the agent's lock.
"""

import json
import os
import re
import time
from contextlib import suppress
from pathlib import Path

from sage_core.base import files, locks
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.base.text import decode, preview
from sage_core.protocol import validate
from sage_core.store import trace, wakeups
from sage_core.store.home import NAME, PERSON, AgentDir
from sage_core.store.task import ID, Task, new_id, now

_TEXT_SETTLES = 1.0
_JSON_SETTLES = 3.0
_MESSAGE = {
    "from": str | None,
    "verify": str | None,
    "retries": int | None,
    "after": list[str] | None,
    "timeout": float | None,
}


def entries(folder: AgentDir) -> list[str]:
    """The files that wait in the inbox, admitted or not."""
    names = files.names(f"{folder.base}/inbox")
    return [name for name in names if name != "rejected" and not name.endswith((".tmp", "~"))]


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise SageError(
            f"the message is larger than the limit of {limit} bytes; put it in a file for the "
            "agent to read, or raise limits.message_bytes in config.toml"
        )


def post(folder: AgentDir, message: Json) -> Task:
    """Queue a message, behind any file that was dropped before it."""
    _admit(folder, [name for name in entries(folder) if not re.fullmatch(rf"{ID}\.json", name)])
    task = Task(folder, message["id"])
    try:
        _publish(task, message)
        _enrol(task, message)
    except BaseException:
        with suppress(OSError):
            task.queued_file.unlink()
        raise
    return task


def next_number(folder: AgentDir) -> int:
    """The agent's counter, which gives the order. It restarts above the queue if it is lost."""
    with locks.locked(folder / "run/counter") as descriptor:
        stored = os.read(descriptor, 32).strip()
        queued = (_place(folder, name) or 0 for name in entries(folder))
        number = 1 + (int(stored) if stored.isdigit() else max([0, *queued]))
        os.pwrite(descriptor, b"%-20d\n" % number, 0)
    return number


class Queue:
    """The queue in order. It remembers places, so that a long queue is not read for each task."""

    def __init__(self, folder: AgentDir) -> None:
        self._folder = folder
        self._places: dict[str, int] = {}

    def tasks(self) -> list[Task]:
        return [Task(self._folder, name.removesuffix(".json")) for name in self._scan()]

    def first(self) -> Task | None:
        while names := self._scan():
            if _place(self._folder, names[0]) == self._places[names[0]]:
                del self._places[names[0]]
                return Task(self._folder, names[0].removesuffix(".json"))
            del self._places[names[0]]  # it has left the queue and come back
        return None

    def _scan(self) -> list[str]:
        folder, known = self._folder, self._places
        places = {name: known.get(name) or _place(folder, name) for name in entries(folder)}
        self._places = {name: place for name, place in places.items() if place}
        if _admit(folder, [name for name, place in places.items() if not place]):
            return self._scan()
        return sorted(self._places, key=self._places.__getitem__)


def _place(folder: AgentDir, name: str) -> int | None:
    task = Task(folder, name.removesuffix(".json"))
    if not name.endswith(".json") or task.is_finished() or task.file("task").exists():
        return None
    place: int | None = task.record().get("seq")
    return place


def _admit(folder: AgentDir, names: list[str]) -> bool:
    """Queue or reject each of these files that is complete. Tells whether any was."""
    dated = []
    for name in names:
        with suppress(FileNotFoundError):
            dated.append((os.lstat(folder.inbox / name).st_mtime, name))
    return any([_take(folder, name) for _, name in sorted(dated) if not _place(folder, name)])  # noqa: C419


def _take(folder: AgentDir, name: str) -> bool:
    path = folder.inbox / name
    own = Task(folder, path.stem)
    if path == own.queued_file and own.is_finished() and not own.file("task").exists():
        files.move(path, own.file("task"))  # a cancel or a retry was cut short
        return True
    limit = folder.home.config().limits.message_bytes
    try:
        message = _read_drop(path, limit)
    except (SageError, OSError) as error:
        _reject(folder, path, str(error))
        return True
    if message is None:
        return False
    task = Task(folder, _id_for(folder, path, message.get("id")))
    message["id"] = task.id
    # With the id in its name, a drop is admitted once however often this is cut short.
    renamed = task.queued_file.with_suffix(path.suffix.lower())
    files.move(path, renamed)
    _publish(task, message)
    if renamed != task.queued_file:
        renamed.unlink()
    _enrol(task, message)
    return True


def _read_drop(path: Path, limit: int) -> Json | None:
    """The message in a dropped file, or None while it is still being written."""
    kind = path.suffix.lower()
    if not path.is_file():
        raise SageError("only a file can be a message")
    stat = path.stat()
    age = abs(time.time() - stat.st_mtime)
    if kind != ".json" and age < _TEXT_SETTLES:
        return None
    if kind not in (".json", ".txt", ".md"):
        raise SageError("a message's name must end in .json, .txt or .md")
    check_size(stat.st_size, limit * 6 if kind == ".json" else limit * 2)  # escapes, UTF-16
    text = decode(path.read_bytes())
    try:
        dropped = json.loads(text) if kind == ".json" else {"text": text}
    except (ValueError, RecursionError) as error:
        if age < _JSON_SETTLES:
            return None
        raise SageError(f"it is not valid JSON ({error})") from None
    message = completed(dropped)
    check_size(len(text_of(message).encode(errors="replace")), limit)
    return message


def completed(dropped: object) -> Json:
    """A message that someone wrote by hand, checked and in its full form."""
    if not isinstance(dropped, dict):
        dropped = {}
    payload = dropped.pop("payload", None) or dropped.pop("text", None)
    if isinstance(payload, str):
        payload = {"text": payload}
    sound = isinstance(payload, dict) and isinstance(payload.get("text", ""), str)
    if not (sound and text_of({"payload": payload}).strip()):
        raise SageError('the message has no text; write {"text": "..."}')
    if wrong := validate.first_invalid(dropped, _MESSAGE):
        raise SageError(f"{wrong[0]} must be {wrong[1]}")
    return {"ts": now(), **dropped, "from": dropped.get("from") or PERSON, "payload": payload}


def text_of(message: Json) -> str:
    """A message's text. A payload that has none, as bash agents may exchange, is its own text."""
    payload = message.get("payload", message.get("text", ""))
    text = payload.get("text") if isinstance(payload, dict) else payload
    return text if isinstance(text, str) else json.dumps(payload, ensure_ascii=False)


def _id_for(folder: AgentDir, path: Path, wanted: object) -> str:
    """The id that the file or the message already has, unless a task has taken it."""
    for candidate in (path.stem if re.fullmatch(ID, path.stem) else None, wanted):
        if isinstance(candidate, str) and re.fullmatch(NAME, candidate):
            task = Task(folder, candidate)
            unstarted = task.record().get("status", "queued") == "queued"
            ours = path.stem == candidate and unstarted and not task.file("task").exists()
            elsewhere = (each for each in folder.home.folders() if each.name != folder.name)
            taken = any(Task(each, candidate).file("status").exists() for each in elsewhere)
            if not taken and (ours or not task.exists()):
                return candidate
    return new_id()


def _publish(task: Task, message: Json) -> None:
    for name in ("inbox", "results"):
        (task.folder / name).mkdir(exist_ok=True)
    files.write_json(task.queued_file, message, sync=True)


def _enrol(task: Task, message: Json) -> None:
    folder, sender, text = task.folder, message["from"], preview(text_of(message))
    task.note(
        **{"from": sender},
        status="queued",
        queued_at=now(),
        started_at=None,
        finished_at=None,
        seq=next_number(folder),
        attempt=1,
        text=text,
    )
    sent = {"from": sender, "to": folder.name, "task_id": task.id, "text": text}
    trace.record(folder.home, "send", sent | {"parent": message.get("parent")})
    wakeups.notify(folder, "state")


def check_rejected(folder: AgentDir, since: float) -> None:
    """Tell of a file that was rejected after a time, and still lies there."""
    for reason in folder.inbox.glob("rejected/*.reason"):
        if reason.stat().st_mtime > since and os.path.lexists(reason.with_suffix("")):
            raise SageError(f"in {reason.parent}, {files.read_text(reason).strip()}")


def _reject(folder: AgentDir, path: Path, reason: str) -> None:
    rejected = folder.inbox / "rejected"
    rejected.mkdir(exist_ok=True)
    target = rejected / path.name[-200:]
    if os.path.lexists(target):
        target = rejected / f"{os.urandom(3).hex()}-{target.name}"
    advice = f"{path.name} was not sent: {reason}. Mend it and move it back to the inbox.\n"
    files.write(rejected / f"{target.name}.reason", advice)
    files.move(path, target)
    trace.record(folder.home, "reject", {"agent": folder.name, "text": f"{path.name}: {reason}"})
