"""The unified diffs that edits carry in requests and tool calls."""

import os
import re

_LINE = r"[^\n]*\n|[^\n]+"
_UNENDED = "\n\\ No newline at end of file\n"


def unified_diff(
    path: str | os.PathLike[str],
    before: str | None,
    after: str | None,
    workdir: str | os.PathLike[str] | None = None,
) -> str:
    """A file's change as git prints it, with the path from the `workdir`. None is no file."""
    import difflib

    name = os.fspath(path)
    if workdir:
        name = name.removeprefix(os.path.join(workdir, ""))
    name = name.replace("\n", "\\n")
    old, new = (
        "/dev/null" if text is None else os.path.join(side, name)
        for side, text in (("a", before), ("b", after))
    )
    lines = difflib.unified_diff(
        re.findall(_LINE, before or ""), re.findall(_LINE, after or ""), old, new
    )
    return "".join(line if line.endswith("\n") else line + _UNENDED for line in lines)
