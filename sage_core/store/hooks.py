"""How far the user's hooks have read the trace, and starting the process that runs them.

The cursor exists only while they are owed something. It is written before the first entry that a
hook wants, moves once an entry's hooks have ended, and is deleted at the end of the trace. So a
kill repeats an event and never loses one, and a new hook hears nothing of the past.
It changes only under the trace's lock.
"""

import os
from contextlib import suppress
from pathlib import Path

from sage_core.base import files, locks
from sage_core.base.errors import SageError
from sage_core.base.json import Json
from sage_core.store.home import Home

_CURSOR = "hooks.json"


def are_owed(home: Home) -> bool:
    return os.access(f"{home.path}/{_CURSOR}", os.F_OK)


def want(home: Home, entries: list[Json]) -> bool:
    """Whether a hook asks for any of these. While the settings are damaged, one may."""
    if "hooks" not in files.read_text(f"{home.path}/config.toml"):
        return False
    from sage_core.protocol.hooks import occasion_of

    occasions = {occasion_of(entry) for entry in entries} - {None}
    try:
        return bool(occasions) and any(occasions & {*hook.on} for hook in home.config().hooks)
    except SageError:
        return True


def cursor(home: Home) -> int | None:
    """The offset in the trace of the first entry that they have not had."""
    offset = files.read_cache(_path(home)).get("offset")
    return offset if isinstance(offset, int) and offset >= 0 else None


def move_cursor(home: Home, offset: int) -> None:
    files.write_json(_path(home), {"offset": offset})


def drop_cursor(home: Home) -> None:
    _path(home).unlink(missing_ok=True)


def nudge(home: Home) -> None:
    """Start the process that runs hooks, if they are owed something and it is not running."""
    if not are_owed(home):
        return
    with suppress(OSError, SageError), locks.locked(home.run / "hooks/guard"):
        if not locks.is_held(lock := home.run / "hooks/lock"):
            from sage_core.store.launcher import launch_hooks

            home.config()  # they wait until a mistake in it is mended
            with locks.locked(lock) as descriptor:
                launch_hooks(home, descriptor)


def _path(home: Home) -> Path:
    return home.path / _CURSOR
