"""JSON as editors keep it, with comments and trailing commas: reading it, and setting one value."""

import json
import re
from collections.abc import Sequence

_STRING = r'"(?:[^"\\]|\\.)*"'
_COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
_TRAILING_COMMA = r",(?=\s*[}\]])"
_KEY = rf"\s*,?\s*({_STRING})\s*:\s*"


def loads(text: str) -> object:
    return json.loads(_plain(_whole(text)))


def put(text: str, path: Sequence[str], value: object) -> str:
    """The text of an object with one value set. All else stays as it was written."""
    text = _whole(text)
    plain = _plain(text)
    start, end = plain.index("{"), len(plain)
    for depth, key in enumerate(path):
        members = _members(plain, start)
        if key not in members:
            for inner in reversed(path[depth + 1 :]):
                value = {inner: value}
            margin = "\n" + "  " * depth
            entry = f"{margin}  {json.dumps(key)}: {_written(value, depth + 1)}"
            return text[: start + 1] + entry + ("," if members else margin) + text[start + 1 :]
        start, end = members[key]
    return text[:start] + _written(value, len(path)) + text[end:]


def _whole(text: str) -> str:
    """A file with nothing in it but comments stands for an empty object."""
    return text if _plain(text).strip() else f"{text}\n{{}}\n".lstrip()


def _plain(text: str) -> str:
    """Strict JSON in which everything is at the same line and column."""

    def blank(found: re.Match[str]) -> str:
        return found[0] if found[0][0] == '"' else re.sub(".", " ", found[0])

    for extra in (_COMMENT, _TRAILING_COMMA):
        text = re.sub(f"{_STRING}|{extra}", blank, text)
    return text


def _members(plain: str, start: int) -> dict[str, tuple[int, int]]:
    """Where each value begins and ends, in the object that opens at `start`."""
    members, position = {}, start + 1
    while key := re.compile(_KEY).match(plain, position):
        _, position = json.JSONDecoder().raw_decode(plain, key.end())
        members[json.loads(key[1])] = key.end(), position
    return members


def _written(value: object, depth: int) -> str:
    return json.dumps(value, ensure_ascii=False, indent=2).replace("\n", "\n" + "  " * depth)
