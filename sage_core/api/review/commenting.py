"""Putting comments on an agent's code, and showing them where that code is now."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from sage_core.base import files
from sage_core.base.errors import SageError, UsageError
from sage_core.git import repo
from sage_core.protocol.reads import is_inside
from sage_core.protocol.review import Comment
from sage_core.store import comments
from sage_core.store.comments import Followed, Place, Stored
from sage_core.store.home import AgentDir
from sage_core.store.transaction import Transaction

_LARGEST = 5 << 20
"""The bytes of the largest file whose lines can be commented on."""


class Code:
    """An agent's files, by their paths from the root of its checkout."""

    def __init__(self, folder: AgentDir) -> None:
        self.folder = folder
        workdir = Path(folder.settings().workdir)
        self._repo = repo.find(workdir) if folder.setting("project") else None
        self.root = self._repo.root if self._repo else workdir.resolve()
        self._texts: dict[str, str | None] = {}

    def place(self, given: str) -> Place:
        """Read `PATH`, `PATH:LINE` or `PATH:LINE-LINE`, and check that it is there."""
        found = re.fullmatch(r"(.+?)(?::(\d{1,9})(?:-(\d{1,9}))?)?", given, re.S)
        path = Path(os.path.realpath(self.root / found[1].replace("\0", ""))) if found else None
        if not (found and path and path.is_relative_to(self.root)):
            raise UsageError(
                f"{given[:200]!r} is not a place in {self.root}",
                hint="give PATH, PATH:LINE or PATH:LINE-LINE",
            )
        name = str(path.relative_to(self.root))
        if not found[2]:
            if os.path.lexists(path) or name in self._changed:
                return Place(name)
            raise SageError(
                f"there is no {path}", code="not_found", hint="give a path as diff does"
            )
        if (text := self._text(name)) is None:
            raise SageError(
                f"{path} is not a file of text, of at most {_LARGEST >> 20} MiB",
                code="not_found",
                hint="give a path as diff does, or leave out the lines",
            )
        start, end, length = int(found[2]), int(found[3] or found[2]), len(_lines(text))
        if not 1 <= start <= end <= length:
            raise UsageError(f"{name} has lines 1 to {length}", hint="give some of those, in order")
        return Place(name, start, end)

    def add(self, tx: Transaction, by: str, place: Place, text: str) -> str:
        return comments.add(tx, by, place, text, self._text(place.path) if place.start else None)

    def comments(self) -> list[Comment]:
        return [self.shown(name, each) for name, each in comments.of(self.folder).items()]

    def shown(self, comment_id: str, comment: Stored) -> Comment:
        path, start, end = comment["path"], comment["start"], comment["end"]
        then = _lines(comments.anchor_of(self.folder, comment))
        code, followed = "".join(then[start - 1 : end]), Followed(start, end, outdated=False)
        if code:
            if self._text(path) is None:
                path = next(self._holding(code), path)
            followed = comments.follow(start, end, then, _lines(self._text(path) or ""))
        return {
            "id": comment_id,
            "from": comment["from"],
            "path": path,
            "start": followed.start,
            "end": followed.end,
            "text": comment["text"],
            "code": code,
            "outdated": followed.outdated,
            "state": "sent" if comment["task"] else "open",
            "task": comment["task"],
            "ts": comment["ts"],
        }

    def _holding(self, code: str) -> Iterator[str]:
        """Where the code of a file that has gone may have been moved to."""
        return (path for path in self._changed if code in (self._text(path) or ""))

    @cached_property
    def _changed(self) -> list[str]:
        from sage_core.api.review import changesets
        from sage_core.api.review.checkouts import Checkout

        with suppress(SageError):
            found = changesets.find(Checkout(self.folder), changesets.Scope(all=True))
            return [each.shown()["path"] for each in found.changes.under(".", counted=False)]
        return []

    def _text(self, name: str) -> str | None:
        if name not in self._texts:
            path = self.root / name
            is_small = os.path.isfile(path) and path.stat().st_size <= _LARGEST
            is_read = is_small and is_inside(path, self.root)  # it may have become a link
            self._texts[name] = files.read_text(path) if is_read else None
        return self._texts[name]


def _lines(text: str) -> list[str]:
    """As editors count them, which `splitlines` does not. Each has an end."""
    return [f"{line}\n" for line in text.removesuffix("\n").split("\n")] if text else []
