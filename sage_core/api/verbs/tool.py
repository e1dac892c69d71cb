"""The shell files whose functions handlers and models can call."""

import os
from typing import Annotated, Literal

from sage_core.api.caller import Caller
from sage_core.api.verb import Right, verb
from sage_core.base import files
from sage_core.base.errors import UsageError
from sage_core.base.text import decode
from sage_core.protocol.names import check_name
from sage_core.protocol.results import Tools


@verb(targets=[], needs=Right.SEE)
def tool(
    caller: Caller,
    *,
    action: Annotated[Literal["add", "ls"], "Whether to add a tool, or only list them."],
    name: Annotated[str | None, "The name of the tool to add."] = None,
    path: Annotated[str | None, "Its shell file."] = None,
) -> Tools:
    """Add or list the shell files whose functions handlers and models can call."""
    tools = caller.home.path / "tools"
    if action == "add" and name and path:
        caller.check_person("tool add")
        source = decode((caller.folder / os.path.expanduser(path)).read_bytes())
        files.write(tools / f"{check_name(name)}.sh", source, mode=0o755)
    elif action == "add" or name or path:
        raise UsageError("add takes a name and a path, and ls takes neither")
    return {"tools": sorted(each[:-3] for each in files.names(tools) if each.endswith(".sh"))}
