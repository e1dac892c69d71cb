"""Comments on an agent's code, each a file under `review/comments/`.

A comment's lines are those of its anchor, a copy of the file as it was then. Comparing that with
the file as it is now tells where they have gone.
"""

import hashlib
import os
import time
from difflib import SequenceMatcher
from typing import NamedTuple, TypedDict, cast

from sage_core.base import files
from sage_core.base.errors import Call, SageError
from sage_core.protocol import validate
from sage_core.protocol.names import PERSON
from sage_core.store import reviews
from sage_core.store.home import AgentDir
from sage_core.store.transaction import Transaction

_Written = TypedDict("_Written", {"from": str})
_BLANK = {
    "from": PERSON,
    "path": "",
    "start": 0,
    "end": 0,
    "text": "",
    "anchor": None,
    "task": None,
    "ts": 0,
}
"""What a comment that was written by hand may leave out."""


class Stored(_Written):
    path: str
    start: int
    end: int
    text: str
    anchor: str | None
    task: str | None
    ts: float


class Place(NamedTuple):
    """With no path, the work as a whole. With lines of 0, a whole file."""

    path: str = ""
    start: int = 0
    end: int = 0


class Followed(NamedTuple):
    start: int
    end: int
    outdated: bool


def add(tx: Transaction, by: str, place: Place, text: str, source: str | None) -> str:
    """Keep a comment on some lines of the `source` text. Returns its id."""
    anchor = None
    if source is not None:
        anchor = hashlib.sha256(source.encode()).hexdigest()[:16]
        files.write(reviews.place(tx.folder, f"anchors/{anchor}"), source, mode=0o600)
    comment_id = f"c-{os.urandom(4).hex()}"
    path, start, end = place
    lines = {"path": path, "start": start, "end": end, "anchor": anchor}
    save(
        tx,
        comment_id,
        cast(Stored, {"from": by, **lines, "text": text, "task": None, "ts": time.time()}),
    )
    return comment_id


def save(tx: Transaction, comment_id: str, comment: Stored) -> None:
    files.write_json(reviews.place(tx.folder, f"comments/{comment_id}.json"), comment, sync=True)
    tx.notify("state")


def delete(tx: Transaction, comment_id: str) -> Stored:
    kept = of(tx.folder)
    if not (comment := kept.pop(comment_id, None)):
        raise SageError(
            f"{tx.folder.name} has no comment {comment_id[:80]!r}",
            code="not_found",
            hint=[Call("review", agent=tx.folder.name), " lists them"],
        )
    (tx.folder / f"review/comments/{comment_id}.json").unlink()
    tx.notify("state")
    return comment


def of(folder: AgentDir) -> dict[str, Stored]:
    """By their ids, the oldest first."""
    found = {}
    for path in (folder / "review/comments").glob("*.json"):
        comment = _BLANK | files.read_json(path)
        if wrong := validate.first_invalid(comment, Stored.__annotations__):
            raise SageError(
                f"in {path}, {wrong[0]} must be {wrong[1]}",
                code="damaged",
                hint="mend or delete it",
            )
        found[path.stem] = cast(Stored, comment)
    return dict(sorted(found.items(), key=lambda item: item[1]["ts"]))


def anchor_of(folder: AgentDir, comment: Stored) -> str:
    name = os.path.basename(comment["anchor"] or "")
    return files.read_text(folder / f"review/anchors/{name}") if name else ""


def follow(start: int, end: int, then: list[str], today: list[str]) -> Followed:
    """Where some lines are after edits. If they have been changed, what took their place."""
    if then == today:
        return Followed(start, end, outdated=False)
    first, last = start - 1, end - 1
    steps = SequenceMatcher(None, then, today, autojunk=len(today) > 2000).get_opcodes()
    covering = [step for step in steps if step[1] <= last and first < step[2]]
    if not covering:
        return Followed(1, 1, outdated=True)
    (opening, old, _, new, _), (closing, _, old_end, _, new_end) = covering[0], covering[-1]
    start = new + 1 + (first - old if opening == "equal" else 0)
    end = new_end - (old_end - end if closing == "equal" else 0)
    code = then[first : last + 1]
    if today[start - 1 : end] == code:
        return Followed(start, end, outdated=False)
    if len(moved := _places(code, today)) == 1 == len(_places(code, then)):
        return Followed(moved[0] + 1, moved[0] + len(code), outdated=False)
    start = max(1, min(start, len(today)))
    return Followed(start, max(start, end), outdated=True)


def _places(code: list[str], lines: list[str]) -> list[int]:
    starts = (number for number, line in enumerate(lines) if line == code[0])
    return [number for number in starts if lines[number : number + len(code)] == code]
