"""A file, a selection and its diagnostics, written into a task's text.

An attachment is `{path, lines?, text?, diagnostics?}`. No file is read here: the sender gives
the text, which may be unsaved, or the agent reads the file with the rights that it has. An image
is named here too, and `images` loads it; one that was pasted is `{path, data}`.
"""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from sage_core.base.errors import UsageError
from sage_core.base.json import Json
from sage_core.base.text import wellformed
from sage_core.protocol import validate
from sage_core.protocol.content import ATTACHMENTS_HEADING, media_type

if TYPE_CHECKING:
    from sage_core.store.settings import Settings

_ATTACHMENT = {"path": str, "lines": list[int], "text": str, "diagnostics": list[Json], "data": str}
_DIAGNOSTIC = {"message": str, "line": int, "severity": str}


def added(text: str, attachments: list[Json] | None, folder: Path, to: "Settings") -> str:
    """A text with its attachments. `folder` is where their relative paths start."""
    if not attachments or not text.strip():
        return text
    sections = (_section(_checked(each, _ATTACHMENT), folder, to) for each in attachments)
    return text + ATTACHMENTS_HEADING + wellformed("\n\n".join(sections))


def images(attachments: list[Json] | None) -> list[Json]:
    given = (_checked(each, _ATTACHMENT) for each in attachments or ())
    return [each for each in given if "data" in each or media_type(each["path"])]


def _section(attachment: Json, folder: Path, to: "Settings") -> str:
    if "data" in attachment:
        return "(a pasted image)"
    path = _as_seen((folder / attachment["path"].replace("\0", "")).resolve(), to)
    lines = "-".join(dict.fromkeys(map(str, attachment.get("lines", [])[:2])))
    parts = [f"{path}:{lines}" if lines else path]
    if text := attachment.get("text"):
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        code = text.replace("\r\n", "\n").rstrip("\n")
        parts.append(f"{fence}{os.path.splitext(path)[1][1:]}\n{code}\n{fence}")
    for each in attachment.get("diagnostics", []):
        found = _checked(each, _DIAGNOSTIC)
        place = f" at line {found['line']}" if "line" in found else ""
        parts.append(f"- {found.get('severity', 'problem')}{place}: {found['message']}")
    return "\n".join(parts)


def _as_seen(path: Path, agent: "Settings") -> str:
    """A path from the agent's workdir. In a worktree, that leads to the agent's own copy."""
    if (tree := agent.worktree) and path.is_relative_to(tree["source"]):
        copy = path.is_relative_to(tree["path"])
        path = path if copy else tree["path"] / path.relative_to(tree["source"])
        return os.path.relpath(path, agent.workdir)
    inside = agent.workdir and path.is_relative_to(agent.workdir)
    return str(path.relative_to(agent.workdir) if inside else path)


def _checked(value: Json, fields: Json) -> Json:
    """The fields that are set. The first of `fields` is required."""
    given = {key: each for key, each in value.items() if each is not None}
    required = next(iter(fields))
    if required not in given or given.keys() - fields.keys():
        optional = ", ".join(list(fields)[1:])
        raise UsageError(f"a part of an attachment needs {required}, and takes only {optional} too")
    if wrong := validate.first_invalid(given, fields):
        raise UsageError(f"{wrong[0]} in an attachment must be {wrong[1]}")
    return given
