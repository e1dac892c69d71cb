"""A change set: two trees, the hunks between them, and the tree for any choice of those."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from sage_core.base.errors import Call, SageError
from sage_core.git import lines, trees
from sage_core.git.diffs import Diff, FileChange
from sage_core.git.repo import Repo, listed
from sage_core.git.trees import Change, Entry
from sage_core.protocol.review import Hunk


class _Piece(NamedTuple):
    file: FileChange
    start: int
    patch: bytes
    edit: lines.Edit | None
    """None for what is not lines: a file's coming or going, its name, its mode, its bytes."""
    own: str
    """A hash of its own lines."""
    place: str
    """A hash of what is around it, which tells apart those with the same lines."""

    def meets(self, other: "_Piece") -> bool:
        if not (self.edit and other.edit):
            return not (self.edit or other.edit) or not (
                self.file.has_lines and other.file.has_lines
            )
        ends = (self.start + len(self.edit.lines), other.start + len(other.edit.lines))
        return max(self.start, other.start) <= min(ends)


_Split = tuple[list[_Piece], list[_Piece]]
"""A file's hunks: the chosen, and the others."""


class ChangeSet:
    def __init__(self, repo: Repo, old: str, new: str) -> None:
        self.repo = repo
        self.diff = Diff(repo, repo.tree_of(old), repo.tree_of(new))

    @cached_property
    def id(self) -> str:
        """The same for as long as the same files change from and to the same contents."""
        return _digest(12, trees.changes(self.repo, self.diff.old, self.diff.new))

    @cached_property
    def files(self) -> list[FileChange]:
        return self.diff.files()

    def under(self, place: str, *, counted: bool = True) -> list[FileChange]:
        """The changes to a file, or in a folder."""
        place = os.path.normpath(place)
        files = self.files if counted else self.diff.files(counted=False)
        return [each for each in files if place == "." or each.is_under(place)]

    def hunks(self, files: list[FileChange] | None = None) -> list[Hunk]:
        """Those of some of the files, or of all."""
        return [
            Hunk(
                id=name,
                path=piece.file.shown()["path"],
                start=piece.start,
                patch=piece.patch.decode(errors="replace"),
            )
            for name, piece in self._named(self.files if files is None else files).items()
        ]

    def apart_from(self, other: "ChangeSet") -> list[str]:
        """The hunks that share no line with those of another set, which has the same new tree."""
        theirs: dict[str, list[_Piece]] = {}
        for piece in other._named(other.files).values():
            theirs.setdefault(piece.file.path, []).append(piece)
        return [
            name
            for name, piece in self._named(self.files).items()
            if not any(map(piece.meets, theirs.get(piece.file.path, ())))
        ]

    def select(self, only: list[str] | None, expect: str | None = None) -> str:
        """The old tree with some of the changes: paths, folders or hunks. None is all of them."""
        self._check(expect)
        if only is None:
            return self.diff.new
        whole, partly = self._chosen(only)
        return self._with(whole, {file: pieces for file, (pieces, _) in partly.items()})

    def without(self, only: list[str] | None, expect: str | None = None) -> str:
        """The new tree without those changes."""
        self._check(expect)
        if only is None:
            return self.diff.old
        whole, partly = self._chosen(only)
        rest = {file: others for file, (_, others) in partly.items() if others}
        return self._with(set(self.files) - whole - partly.keys(), rest)

    def _check(self, expect: str | None) -> None:
        if expect is not None and expect != self.id:
            raise SageError(
                "nothing was changed, as the changes are no longer those that were read",
                code="conflict",
                hint=["read them again with ", Call("diff")],
            )

    def _chosen(self, only: list[str]) -> tuple[set[FileChange], dict[FileChange, _Split]]:
        """The files that are named whole, and the hunks of those that are named in part."""
        whole = {file for place in only if place for file in self.under(place)}
        ids = {place for place in only if not (place and self.under(place))}
        unknown, partly = set(ids), dict[FileChange, _Split]()
        for name, piece in self._named(self.files if ids else []).items():
            named = ids & {name, f"{piece.own}-{piece.place}"}
            unknown -= named
            chosen, others = partly.setdefault(piece.file, ([], []))
            (chosen if named else others).append(piece)
        if unknown:
            raise SageError(
                f"there is no changed file or hunk {listed(unknown)}",
                code="not_found",
                hint=[Call("diff", hunks=True), " shows them as they are now"],
            )
        return whole, {file: two for file, two in partly.items() if two[0] and file not in whole}

    def _with(self, whole: set[FileChange], partly: dict[FileChange, list[_Piece]]) -> str:
        edits = [edit for file in whole for edit in _moved(file, file.path, file.new)]
        edits += (edit for file, pieces in partly.items() for edit in self._partly(file, pieces))
        return self._edited(edits)

    def _edited(self, edits: list[Change]) -> str:
        edits.sort(key=lambda each: each.new.mode != trees.ABSENT)
        tree = trees.edited(self.repo, self.diff.old, edits)
        meant = {each.path for each in edits}
        made = trees.changes(self.repo, self.diff.old, tree)
        if displaced := {each.path for each in made} - meant:
            raise SageError(
                f"that takes the place of {listed(displaced)}",
                code="conflict",
                hint="choose both changes or neither",
            )
        return tree

    def _partly(self, file: FileChange, pieces: list[_Piece]) -> list[Change]:
        edits = [piece.edit for piece in pieces if piece.edit]
        path, entry = file.old_path, file.old
        if len(edits) < len(pieces):
            path, entry = file.path, Entry(file.new.mode, file.old.id)
        if not file.has_lines:
            entry = file.new
        elif edits:
            (old,) = trees.blobs(self.repo, [file.old.id])
            data = b"".join(lines.apply(lines.split(old), edits))
            entry = Entry(entry.mode, trees.store(self.repo, data))
        return _moved(file, path, entry)

    def _named(self, files: list[FileChange]) -> dict[str, _Piece]:
        patches = zip(files, self.diff.patches(files), strict=True)
        pieces = [piece for file, patch in patches for piece in _pieces(file, patch)]
        twins = Counter(piece.own for piece in pieces)
        return {
            piece.own if twins[piece.own] == 1 else f"{piece.own}-{piece.place}": piece
            for piece in pieces
        }


def _pieces(file: FileChange, patch: bytes) -> Iterator[_Piece]:
    heading, *hunks = re.split(rb"^(?=@@ -)", patch, flags=re.M)
    if not file.has_lines:
        own = _digest(8, file.path, file.old, file.new)
        yield _Piece(file, 1, b"".join(hunks) or _summary(heading), None, own, "")
        return
    if (file.old_path, file.old.mode) != (file.path, file.new.mode):
        own = _digest(8, file.old_path, file.path, file.old.mode, file.new.mode)
        yield _Piece(file, 1, _summary(heading), None, own, "")
    seen: Counter[str] = Counter()
    for hunk in hunks:
        header = lines.HUNK_HEADER.match(hunk)
        assert header
        old, new = lines.ranges(header)
        rows = re.findall(rb"^([-+ ]?)(.*\n)(\\.*\n)?", hunk.partition(b"\n")[2], re.M)
        body = [(sign, text[:-1] if unended else text) for sign, text, unended in rows]
        own = _digest(8, file.path, [row for row in body if row[0] in (b"+", b"-")])
        seen[around := _digest(8, body)] += 1
        place = _digest(6, around, seen[around])
        edit = lines.Edit(old.start, old.stop, [text for sign, text in body if sign != b"-"])
        yield _Piece(file, new.start + 1, hunk, edit, own, place)


def _summary(heading: bytes) -> bytes:
    """What git's heading says of a file's name, mode and kind."""
    return re.sub(rb"^(diff|index|similarity|---|\+\+\+) .*\n", b"", heading, flags=re.M)


def _moved(file: FileChange, path: str, entry: Entry) -> list[Change]:
    """The changes that make the old file into this entry at this path."""
    gone = [Change(file.old_path, file.old, file.old.removed())] if path != file.old_path else []
    return [*gone, Change(path, file.old, entry)]


def _digest(length: int, *facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:length]
