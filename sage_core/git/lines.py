"""Carrying a change over to a file that has changed in other ways, line by line.

Git's own merge gives up when two changes merely touch. Here only the same lines conflict, since
what a filter strips from a file is often right beside what was edited.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sage_core.git import trees
from sage_core.git.repo import Repo
from sage_core.git.trees import Change, Entry

HUNK_HEADER = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.M)


class Edit(NamedTuple):
    """New lines in the place of `old[start:end]`."""

    start: int
    end: int
    lines: list[bytes]


class Carried(NamedTuple):
    entry: Entry
    overlaps: bool
    """Both changed the same lines. There, the entry is as the change would have it."""


def split(data: bytes) -> list[bytes]:
    """Lines as git counts them, each with its end."""
    return re.findall(rb"[^\n]*\n|[^\n]+", data)


def ranges(header: re.Match[bytes]) -> tuple[slice, slice]:
    """The old and the new lines that a hunk's header names."""

    def named(first: bytes, count: bytes | None) -> slice:
        length = int(count or 1)
        start = int(first) - 1 if length else int(first)
        return slice(start, start + length)

    return named(header[1], header[2]), named(header[3], header[4])


def apply(lines: list[bytes], edits: Iterable[Edit]) -> list[bytes]:
    """Make edits that are in order and do not overlap."""
    result, done = [], 0
    for edit in edits:
        result += lines[done : edit.start] + edit.lines
        done = edit.end
    return result + lines[done:]


def carry(repo: Repo, change: Change, now: Entry) -> Carried:
    """Make a change to a file that is `now` this."""
    _, old, new = change
    if now in (old, new):
        return Carried(new, False)
    if not (old.is_file and new.is_file and now.is_file):
        same = now.is_file and any(now.id == side.id and side.is_file for side in (old, new))
        return Carried(new, not same)
    mode = now.mode if old.mode == new.mode else new.mode
    if now.id in (old.id, new.id):
        return Carried(Entry(mode, new.id), False)
    if old.id == new.id:
        return Carried(Entry(mode, now.id), False)
    texts = list(trees.blobs(repo, [old.id, now.id, new.id]))
    if any(b"\0" in text for text in texts):
        return Carried(new, True)
    base, ours, theirs = map(split, texts)
    made = _edits(repo, old.id, now.id, ours, "--ignore-cr-at-eol")
    wanted = _edits(repo, old.id, new.id, _with_ends_of(ours, base, theirs))
    merged, overlaps = _merge(base, ours, made, wanted)
    return Carried(Entry(mode, trees.store(repo, b"".join(merged))), overlaps)


def _edits(repo: Repo, old: str, new: str, lines: list[bytes], *flags: str) -> list[Edit]:
    form = ("--text", "--unified=0", "--inter-hunk-context=0", "--diff-algorithm=histogram")
    patch = repo.run(
        "diff", "--no-ext-diff", "--no-textconv", "--no-color", *form, *flags, old, new
    )
    found = map(ranges, HUNK_HEADER.finditer(patch))
    return [Edit(before.start, before.stop, lines[after]) for before, after in found]


def _with_ends_of(ours: list[bytes], base: list[bytes], theirs: list[bytes]) -> list[bytes]:
    """Their lines, with our line ends if we have changed those."""

    def is_crlf(lines: list[bytes]) -> bool:
        return sum(line.endswith(b"\r\n") for line in lines) * 2 > len(lines)

    if not base or is_crlf(ours) == is_crlf(base):
        return theirs
    end = b"\r\n" if is_crlf(ours) else b"\n"
    return [re.sub(rb"\r?\n", end, line) for line in theirs]


def _merge(
    base: list[bytes], ours: list[bytes], made: list[Edit], wanted: list[Edit]
) -> tuple[list[bytes], bool]:
    """Our lines, which `made` gave, with the `wanted` edits too. Also whether any overlap."""
    moved, shift, overlaps = [], 0, False
    for start, end, mine, theirs in _groups(made, wanted):
        growth = sum(len(edit.lines) - (edit.end - edit.start) for edit in mine)
        if theirs:
            local = (Edit(edit.start - start, edit.end - start, edit.lines) for edit in theirs)
            edit = Edit(start + shift, end + shift + growth, apply(base[start:end], local))
            overlaps |= bool(mine) and edit.lines != ours[edit.start : edit.end]
            moved.append(edit)
        shift += growth
    merged = apply(ours, moved)
    return merged, overlaps or not all(line.endswith(b"\n") for line in merged[:-1])


def _groups(
    made: list[Edit], wanted: list[Edit]
) -> Iterator[tuple[int, int, list[Edit], list[Edit]]]:
    """The stretches of the base that are edited, each with both sides' edits to it."""
    ordered = sorted((edit, side) for side, edits in enumerate((made, wanted)) for edit in edits)
    groups: list[list[tuple[Edit, int]]] = []
    for edit, side in ordered:
        if groups and any(_collide(earlier, edit) for earlier, _ in reversed(groups[-1])):
            groups[-1].append((edit, side))
        else:
            groups.append([(edit, side)])
    for group in groups:
        mine, theirs = ([edit for edit, whose in group if whose == side] for side in (0, 1))
        yield group[0][0].start, max(edit.end for edit, _ in group), mine, theirs


def _collide(first: Edit, second: Edit) -> bool:
    """Edits that only touch collide if their order is unknown, or if a line could be doubled."""
    if second.start != first.end:
        return second.start < first.end
    return first.start == second.end or not set(first.lines).isdisjoint(second.lines)
