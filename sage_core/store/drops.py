"""Files that someone has put in an inbox: reading one as a message, or rejecting it."""

import json
import os
import time
from pathlib import Path
from typing import cast

from sage_core.base import files
from sage_core.base.errors import SageError, suggest
from sage_core.base.json import TOO_DEEP, is_deep
from sage_core.base.text import decode
from sage_core.protocol import validate
from sage_core.protocol.names import PERSON
from sage_core.protocol.tasks import Message, text_of
from sage_core.store.home import AgentDir
from sage_core.store.task import now
from sage_core.store.transaction import Transaction

_TEXT_SETTLES = 1.0
_JSON_SETTLES = 3.0
_OPTIONS = {
    "from": str | None,
    "verify": str | None,
    "retries": int | None,
    "after": list[str] | None,
    "builds_on": list[str] | None,
    "timeout": float | None,
}


def read(path: Path, limit: int) -> Message | None:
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
    except RecursionError:
        raise SageError(f"it is {TOO_DEEP}") from None
    except ValueError as error:
        if age < _JSON_SETTLES:
            return None
        raise SageError(f"it is not valid JSON ({error})") from None
    if is_deep(dropped):
        raise SageError(f"it is {TOO_DEEP}")
    message = completed(dropped)
    _check_keys(list(message))
    check_size(len(text_of(message).encode(errors="replace")), limit)
    return message


def completed(dropped: object) -> Message:
    """A message that someone may have written by hand, checked and in its full form."""
    if not isinstance(dropped, dict):
        dropped = {}
    payload = dropped.pop("payload", None) or dropped.pop("text", None)
    if isinstance(payload, str):
        payload = {"text": payload}
    sound = isinstance(payload, dict) and isinstance(payload.get("text", ""), str)
    if not (sound and text_of({"payload": payload}).strip()):
        raise SageError("the message has no text", code="damaged", hint='write {"text": "..."}')
    if wrong := validate.first_invalid(dropped, _OPTIONS):
        raise SageError(f"{wrong[0]} must be {wrong[1]}", code="damaged")
    if builds_on := dropped.get("builds_on"):
        dropped["after"] = list(dict.fromkeys([*(dropped.get("after") or []), *builds_on]))
    sender = dropped.get("from") or PERSON
    return cast(Message, {"ts": now(), **dropped, "from": sender, "payload": payload})


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise SageError(
            f"the message is larger than the limit of {limit} bytes",
            code="over_limit",
            hint="put it in a file for the agent to read, "
            "or raise limits.message_bytes in config.toml",
        )


def reject(tx: Transaction, path: Path, reason: str) -> None:
    rejected = tx.folder.inbox / "rejected"
    rejected.mkdir(exist_ok=True)
    target = rejected / path.name[-200:]
    if os.path.lexists(target):
        target = rejected / f"{os.urandom(3).hex()}-{target.name}"
    advice = f"{path.name} was not sent: {reason}. Mend it and move it back to the inbox.\n"
    files.write(rejected / f"{target.name}.reason", advice)
    files.move(path, target)
    tx.publish("reject", text=f"{path.name}: {reason}")


def check_rejected(folder: AgentDir, since: float) -> None:
    """Tell of a file that was rejected after a time, and still lies there."""
    for reason in folder.inbox.glob("rejected/*.reason"):
        if reason.stat().st_mtime > since and os.path.lexists(reason.with_suffix("")):
            advice = files.read_text(reason).strip()
            raise SageError(f"in {reason.parent}, {advice}", code="damaged")


def _check_keys(keys: list[str]) -> None:
    """A misspelt `verify` must not run unverified."""
    known = ["text", *Message.__annotations__]
    for key in keys:
        if key not in known:
            raise SageError(
                f"a message has no key {key[:80]!r}{suggest(key, known)}",
                hint='data of your own goes under "payload"',
            )
