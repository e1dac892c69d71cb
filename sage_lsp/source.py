"""An open file: its lines, its `@sage` comments, and parts of it as attachments."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from lsprotocol import types
from pygls.workspace import TextDocument

from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.base.text import decode
from sage_core.protocol.names import NAME

_MENTION = r"(?:#|//|--|;|%|/\*|^\s*[*\"]|\(\*)[!/]?\s*@sage"
_COMMENT = rf"{_MENTION}\s+({NAME}):(.*)"
_NAMELESS = rf"{_MENTION}(:\s*(?=\S)|\s+(?=\S+\s+\S))"
_SUBJECT = r"\s*(\w[\w\s.]*)"
"""The words that a line of code starts with, such as `def fetch`. A decorator has none."""
_CLOSER = r"(?:\*/|-->|\*\)|-\})\}?$"
_FOLLOWING = 20
"""The lines under a comment that go with it."""


class Comment(NamedTuple):
    """A comment such as `# @sage worker: add retries`."""

    agent: str
    text: str
    line: int
    span: types.Range
    key: str
    """What its task is sent under, and found by. It outlasts edits to the code beneath."""


class Source:
    def __init__(self, document: TextDocument) -> None:
        self.path, self.uri = document.path, document.uri
        # pygls also ends a line at a form feed or U+2028, which no editor does.
        self._lines = re.split(r"\r\n?|\n", document.source)
        self._codec = document.position_codec

    @cached_property
    def comments(self) -> list[Comment]:
        comments = []
        seen: Counter[tuple[str, str, str]] = Counter()
        for number, line in self._mentions():
            found = re.search(_COMMENT, line)
            if found and (text := re.sub(_CLOSER, "", found[2].strip()).strip()):
                agent, subject = found[1], self._subject(number)
                seen[agent, text, subject] += 1
                key = f"{self.path}, {subject} ({seen[agent, text, subject]}): {text}"
                span = self._span(number, line.rindex("@sage", 0, found.start(1)), len(line))
                comments.append(Comment(agent, text, number, span, key))
        return comments

    def comment_at(self, number: int) -> Comment | None:
        return next((each for each in self.comments if each.line == number), None)

    def missing_names(self) -> Iterator[types.Range]:
        """Where the name would go, in each comment that has a task but no agent."""
        for number, line in self._mentions():
            if not re.search(_COMMENT, line) and (found := re.search(_NAMELESS, line)):
                yield self._span(number, *found.span(1))

    def naming(self, gap: types.Range, agent: str) -> types.TextEdit:
        """The edit that puts a name in such a place. It may be there already, with no colon."""
        line, start = self._line(gap.end.line), self._column(gap.start)
        found = re.match(rf":?\s*({re.escape(agent)}\s+)?", line[start:])
        end = start + (found.end() if found else 0)
        return types.TextEdit(self._span(gap.end.line, start, end), f" {agent}: ")

    def reference(self, comment: Comment) -> Json:
        """Points at a comment whose words and line may change before it is sent."""
        agents = [each.agent for each in self.comments]
        return {"uri": self.uri, "agents": agents, "index": self.comments.index(comment)}

    def task_of(self, reference: Json) -> Json:
        """The arguments that send a comment as it stands, with the code under it."""
        for comment in self.comments:
            if self.reference(comment) == reference:
                code = self._whole_lines(comment.line, comment.line + _FOLLOWING)
                return {"text": comment.text, "attachments": [code], "key": comment.key}
        raise SageError("the comment has changed", code="conflict", hint="choose it again")

    def name_being_typed(self, position: types.Position) -> types.Range | None:
        """Where an agent's name goes, if the cursor is at that place in a comment."""
        before = self._line(position.line)[: self._column(position)]
        found = re.search(rf"{_MENTION}\s+({NAME}|)$", before)
        return self._span(position.line, *found.span(1)) if found else None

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

    def stands_alone(self, comment: Comment) -> bool:
        """Whether there is no code on its line."""
        return bool(re.match(rf"\W*{_MENTION}", self._lines[comment.line]))

    def is_in(self, saved: bytes) -> bool:
        """Whether a file holds just this text."""
        return _lines_of(saved) == self._lines

    def saved_line_under(self, comment: Comment, saved: bytes) -> int | None:
        """The number that the line under a comment has on disk, unless more than it is unsaved."""
        if self.is_in(saved):
            return comment.line + 2
        others = [line for number, line in enumerate(self._lines) if number != comment.line]
        return comment.line + 1 if _lines_of(saved) == others else None

    def _mentions(self) -> Iterator[tuple[int, str]]:
        return ((number, line) for number, line in enumerate(self._lines) if "@sage" in line)

    def _subject(self, number: int) -> str:
        """What the comment on this line is about: the first code beside it or under it."""
        starts = (re.match(_SUBJECT, line) for line in self._lines[number : number + _FOLLOWING])
        return next((found[1].strip() for found in starts if found), "")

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


def _lines_of(saved: bytes) -> list[str]:
    return decode(saved).split("\n")
