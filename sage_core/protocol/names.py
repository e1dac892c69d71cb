"""What an agent may be called."""

import re

from sage_core.base.errors import UsageError

NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
PERSON = "cli"
"""The sender of whatever no agent sent."""

is_name = re.compile(NAME).fullmatch


def check_name(name: str) -> str:
    if not is_name(name):
        raise UsageError(
            f"{name[:80]!r} cannot be a name",
            hint="use up to 64 letters, digits, '.', '_' or '-', starting with a letter or digit",
        )
    return name
