"""`review/` in an agent's folder: what its reviewer has said and decided.

comments/<id>.json      a comment
anchors/<hash>          a file as it was when it was commented on
decisions/<time>.json   a keep or a discard, for undoing it
notes/<time>.md         what the agent is told at its next turn
undecided.json          without a worktree, the changes that the last decision left
rounds.json             when comments were last sent, and which reviewers are at work
"""

import time
from pathlib import Path
from typing import Literal, TypedDict, cast

from sage_core.base import files
from sage_core.store.home import AgentDir
from sage_core.store.transaction import Transaction

Kind = Literal["keep", "discard"]


class Decision(TypedDict):
    kind: Kind
    before: str
    """A raw tree: for a discard the files, and for a keep what the diff starts from."""
    after: str


class Undecided(TypedDict):
    old: str
    new: str
    overlaps: list[str]
    turn: float
    """The time of the last turn that it covers."""


class Rounds(TypedDict):
    sent_at: float | None
    reviewers: dict[str, str]
    """Each reviewing agent, and its task."""


def undecided(folder: AgentDir) -> Undecided | None:
    found = files.read_cache(folder / "review/undecided.json")
    return cast(Undecided, found) if found.keys() >= Undecided.__required_keys__ else None


def set_undecided(tx: Transaction, left: Undecided) -> None:
    files.write_json(place(tx.folder, "undecided.json"), left, sync=True)
    tx.notify("state")


def decisions(folder: AgentDir) -> dict[str, Decision]:
    """By their names, the oldest first."""
    paths = sorted((folder / "review/decisions").glob("[0-9]*.json"))
    found = {path.stem: files.read_cache(path) for path in paths}
    required = Decision.__required_keys__
    return {name: cast(Decision, each) for name, each in found.items() if each.keys() >= required}


def add_decision(tx: Transaction, decision: Decision) -> str:
    name = str(time.time_ns())
    files.write_json(place(tx.folder, f"decisions/{name}.json"), decision, sync=True)
    return name


def drop_decision(tx: Transaction, name: str) -> None:
    (tx.folder / f"review/decisions/{name}.json").unlink(missing_ok=True)


def forget_decisions(tx: Transaction, before: float) -> None:
    """Give up undoing old decisions, and showing what they left."""
    for name in decisions(tx.folder):
        if int(name) <= before * 1e9:
            drop_decision(tx, name)
    left = undecided(tx.folder)
    if left and left["turn"] <= before and not decisions(tx.folder):
        (tx.folder / "review/undecided.json").unlink()


def trees(folder: AgentDir) -> list[str]:
    """Those that its decisions need."""
    ends = [(each["before"], each["after"]) for each in decisions(folder).values()]
    if left := undecided(folder):
        ends.append((left["old"], left["new"]))
    return [tree for pair in ends for tree in pair]


def add_note(tx: Transaction, name: str, text: str) -> None:
    files.write(place(tx.folder, f"notes/{name}.md"), text)


def withdraw_note(tx: Transaction, name: str) -> bool:
    """Whether there was still time to."""
    try:
        (tx.folder / f"review/notes/{name}.md").unlink()
    except FileNotFoundError:
        return False
    return True


def take_notes(tx: Transaction) -> list[str]:
    """What the agent has not been told yet. After this it counts as told."""
    names = sorted(files.names(tx.folder / "review/notes"))
    paths = [tx.folder / f"review/notes/{name}" for name in names]
    notes = list(map(files.read_text, paths))
    for path in paths:
        path.unlink()
    return notes


def rounds(folder: AgentDir) -> Rounds:
    blank = Rounds(sent_at=None, reviewers={})
    return blank | cast(Rounds, files.read_cache(folder / "review/rounds.json"))


def set_rounds(tx: Transaction, value: Rounds) -> None:
    files.write_json(place(tx.folder, "rounds.json"), value)
    tx.notify("state")


def last_round(folder: AgentDir) -> float | None:
    return rounds(folder)["sent_at"]


def place(folder: AgentDir, name: str) -> Path:
    """A path under `review/`, whose folder exists."""
    path = folder / f"review/{name}"
    (folder / "review").mkdir(exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    return path
