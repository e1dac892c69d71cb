"""Where this process looks for the programs that sage itself runs, such as git and its filters."""

import os
from collections.abc import Callable
from contextlib import suppress

from sage_core.base.errors import SageError

_preferred: Callable[[], list[str]] = list


def prefer(folders: Callable[[], list[str]]) -> None:
    """Look in these first. They are asked for at each use, so an edited setting holds at once."""
    global _preferred
    _preferred = folders


def search_path() -> str:
    first: list[str] = []
    with suppress(SageError):  # a mistake in the settings is for those who need them to report
        first = [os.path.expanduser(folder) for folder in _preferred() if folder]
    return os.pathsep.join([*first, os.environ.get("PATH", os.defpath)])
