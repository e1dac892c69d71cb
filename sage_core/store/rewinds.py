"""Cutting a history between turns, and `rewinds/`, which keeps what each cut replaced.

    <time>.jsonl           the history before a rewind, for `undo`
    undone-<time>.jsonl    the history before an undo, for `redo`
    dropped-<time>.jsonl   the same, once a later rewind has put it out of reach

Beside each, if files were changed too, a `.checkpoint` holds the commit of the files before that
and on a second line their tree after it.
"""

import os
import time
from pathlib import Path
from typing import Literal, NamedTuple

from sage_core.base import files
from sage_core.base.errors import Call, SageError
from sage_core.history import log, turns
from sage_core.protocol.review import TurnView
from sage_core.store.home import AgentDir
from sage_core.store.transaction import Transaction

Way = Literal["undo", "redo"]
_PREFIXES: dict[Way, str] = {"undo": "", "redo": "undone-"}


class Kept(NamedTuple):
    history: Path
    before: str | None
    after: str | None
    """Release 0.1 did not note it."""

    @classmethod
    def at(cls, history: Path) -> "Kept":
        before, after, *_ = (*files.read_text(history.with_suffix(".checkpoint")).split(), "", "")
        return cls(history, before or None, after or None)

    def delete(self) -> None:
        self.history.unlink(missing_ok=True)
        self.history.with_suffix(".checkpoint").unlink(missing_ok=True)


def after(folder: AgentDir, number: int | None) -> tuple[int | None, list[TurnView]]:
    """Where to cut so as to keep this many turns, and the turns that the cut drops."""
    if number is None:
        return None, []
    found = turns.with_offsets(folder.history)
    if number > len(found):
        raise SageError(
            f"{folder.name} has no turn {number}",
            code="not_found",
            hint=[
                f"choose from 0 to {len(found)}, as ",
                Call("history", agent=folder.name),
                " lists them",
            ],
        )
    if number == len(found):
        return None, []
    if number and found[number][0] == found[number - 1][0]:
        raise SageError(
            f"{folder.history} cannot be cut after turn {number}, since its events do not "
            "each start a line",
            code="damaged",
            hint="reformat it with `jq -c .`",
        )
    return found[number][0], [turn for _, turn in found[number:]]


def copy(source: Path, target: Path, size: int | None = None) -> None:
    """Replace `target` with a history, or with its first `size` bytes."""
    with log.opened(source) as descriptor:
        end = os.fstat(descriptor).st_size if size is None else size
        files.write(target, log.chunks(descriptor, 0, end), sync=True, mode=0o600)


def cut(tx: Transaction, size: int | None) -> None:
    """Keep the first `size` bytes of the history. No earlier undo can be redone after this."""
    history = tx.folder.history
    notes = turns.notes_after(history, size)
    copy(history, history, size)
    if notes:
        log.append(history, notes)
    for path in list((tx.folder / "rewinds").glob("undone-*")):
        path.rename(path.with_name(path.name.replace("undone", "dropped")))


def keep(tx: Transaction, way: Way, file_states: tuple[str, str] | None) -> Kept:
    """Save the history for a later undo or redo, with the files before and after a change."""
    path = tx.folder / "rewinds" / f"{_PREFIXES[way]}{time.time_ns()}.jsonl"
    path.parent.mkdir(exist_ok=True)
    if file_states:
        files.write(path.with_suffix(".checkpoint"), "\n".join(file_states) + "\n", sync=True)
    copy(tx.folder.history, path)
    return Kept.at(path)


def latest(folder: AgentDir, way: Way) -> Kept:
    """What an undo or a redo would bring back."""
    if path := max((folder / "rewinds").glob(f"{_PREFIXES[way]}[0-9]*.jsonl"), default=None):
        return Kept.at(path)
    raise SageError(
        f"{folder.name} has no {'rewind to undo' if way == 'undo' else 'undo to take back'}",
        code="not_found",
        hint=[Call("history", agent=folder.name), " lists its turns"],
    )


def forgotten(folder: AgentDir) -> list[TurnView]:
    """The turns that rewinds have dropped since one last changed the files."""
    found = {}
    for path in sorted((folder / "rewinds").glob("[0-9]*.jsonl"), reverse=True):
        if Kept.at(path).before:
            break
        found.update({turn["ts"]: turn for turn in turns.of(path)})
    remembered = {turn["ts"] for turn in turns.of(folder.history)} if found else set()
    return [turn for ts, turn in found.items() if ts not in remembered]


def all_kept(folder: AgentDir) -> list[Kept]:
    return [Kept.at(path) for path in (folder / "rewinds").glob("*.jsonl")]
