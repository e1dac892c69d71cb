"""A table of what may be done with which path. The rule for the longest path wins."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

Access = Literal["write", "read", "hide", "private"]
"""A "private" folder seems empty, and what is written there is thrown away."""


class Rule(NamedTuple):
    access: Access
    source: Path | None = None
    """What is shown at the path, in place of what is there."""


def real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))


class PathRules:
    def __init__(self) -> None:
        self._rules = {Path("/"): Rule("read")}

    def access(self, path: Path) -> Access:
        return next(self._rules[p].access for p in (path, *path.parents) if p in self._rules)

    def set(self, path: Path, access: Access, source: Path | None = None) -> None:
        self._rules[path] = Rule(access, source)

    def reveal(self, path: Path) -> None:
        """Let it be read even if it lies in a private folder, such as /tmp."""
        if path not in self._rules and self.access(path) == "private":
            self.set(path, "read")

    def protect(self, path: Path) -> None:
        """Take away the right to write. It grants nothing, so `path` may be the agent's choice."""
        if self.access(path) == "write":
            self.set(path, "read")

    def guarded(self) -> frozenset[tuple[Path, int]]:
        """Each path that is hidden or read-only, with the inode that is there now."""
        found = []
        for path, rule in self._rules.items():
            if rule.access in ("hide", "read"):
                with suppress(OSError):
                    found.append((path, path.stat().st_ino))
        return frozenset(found)

    def ordered(self) -> list[tuple[Path, Rule]]:
        """Parents first. The writable folders above a rule are listed too, which keeps them from
        being renamed: that would leave the rule's path free."""
        above = {folder for path in self._rules for folder in path.parents}
        pinned = {folder: Rule("write") for folder in above if self.access(folder) == "write"}
        return sorted((pinned | self._rules).items())
