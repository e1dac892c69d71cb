"""An open file: its lines, its `@sage` comments, and parts of it as attachments."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lsprotocol import types
from pygls.workspace import TextDocument

from sage_core.base.json import Json
from sage_core.store.home import NAME

_MENTION = r"(?:#|//|--|;|%|/\*|^\s*[*\"]|\(\*)[!/]?\s*@sage\s+"
_COMMENT = rf"{_MENTION}({NAME}):(.*)"
_CLOSER = r"(?:\*/|-->|\*\)|-\})\}?$"
_FOLLOWING = 20
"""The lines under a comment that go with it."""


class Comment(NamedTuple):
    """A comment such as `# @sage worker: add retries`."""

    agent: str
    text: str
    line: int
    span: types.Range


class Source:
    def __init__(self, document: TextDocument) -> None:
        self.path = document.path
        # pygls also ends a line at a form feed or U+2028, which no editor does.
        self._lines = re.split(r"\r\n?|\n", document.source)
        self._codec = document.position_codec

    def comments(self) -> Iterator[Comment]:
        return filter(None, map(self.comment_at, range(len(self._lines))))

    def comment_at(self, number: int) -> Comment | None:
        line = self._line(number)
        found = re.search(_COMMENT, line) if "@sage" in line else None
        if not (found and (text := re.sub(_CLOSER, "", found[2].strip()).strip())):
            return None
        start = line.rindex("@sage", 0, found.start(1))
        return Comment(found[1], text, number, self._span(number, start, len(line)))

    def name_being_typed(self, position: types.Position) -> types.Range | None:
        """Where an agent's name goes, if the cursor is at that place in a comment."""
        before = self._line(position.line)[: self._column(position)]
        found = re.search(rf"{_MENTION}({NAME}|)$", before)
        return self._span(position.line, *found.span(1)) if found else None

    def around(self, comment: Comment) -> Json:
        """A comment and the code under it, as an attachment."""
        return self._whole_lines(comment.line, comment.line + _FOLLOWING)

    def selection(self, span: types.Range, diagnostics: Iterable[types.Diagnostic]) -> Json:
        """The lines that a range touches, as an attachment."""
        first, last = span.start.line, span.end.line
        last -= last > first and span.end.character == 0
        problems = [
            {
                "line": each.range.start.line + 1,
                "severity": types.DiagnosticSeverity(each.severity or 1).name.lower(),
                "message": each.message,
            }
            for each in diagnostics
        ]
        return self._whole_lines(first, last) | {"diagnostics": problems}

    def _whole_lines(self, first: int, last: int) -> Json:
        text = "\n".join(self._lines[first : last + 1]).rstrip("\n")
        return {"path": self.path, "lines": [first + 1, first + 1 + text.count("\n")], "text": text}

    def _line(self, number: int) -> str:
        return self._lines[number] if number < len(self._lines) else ""

    def _column(self, position: types.Position) -> int:
        start = types.Position(0, position.character)
        line = self._line(position.line) + "\n"
        return self._codec.position_from_client_units([line], start).character

    def _span(self, number: int, *columns: int) -> types.Range:
        units = (self._codec.client_num_units(self._line(number)[:each]) for each in columns)
        return types.Range(*(types.Position(number, each) for each in units))
