"""Telling, from what a command printed, that the sandbox stopped it, and what would allow it.

The system reports nothing of what it refuses, so the command's own complaint is all there is.
"""

import re
from pathlib import Path

from sage_core.sandbox.paths import PathRules, real

_NO_WRITE = r"(?i)read-only file system|EROFS|operation not permitted"
_NO_READ = r"(?i)no such file|ENOENT|does not exist"
_NO_ROUTE = r"(?i)network is unreachable|ENETUNREACH|EAI_AGAIN|failure in name resolution"
_PATH = r"(?<![\w/])(?:~?/|\.[\w./])[^\s:'\"`,;()\u2018\u2019]*"
_READ = 16_000


def explanation(output: str, rules: PathRules, workdir: Path) -> str | None:
    for said in output[-_READ:].splitlines():
        if re.search(_NO_ROUTE, said):
            return (
                "the sandbox blocked a direct connection: only programs that use HTTP_PROXY "
                "reach `hosts` under [sandbox] in config.toml"
            )
        wrote, read = re.search(_NO_WRITE, said), re.search(_NO_READ, said)
        for named in reversed(re.findall(_PATH, said) if wrote or read else []):
            path = real(named if named.startswith("~") else workdir / named)
            if rules.access(path) in ("hide", "private") and path.exists():
                return _remedy("reading", path, "read")
            if wrote and rules.access(path) in ("read", "hide"):
                return _remedy("writing", path, "write")
    return None


def _remedy(doing: str, path: Path, setting: str) -> str:
    existing = next(each for each in (path, *path.parents) if each.exists())
    return (
        f"the sandbox blocked {doing} {path}; to allow it, "
        f'add "{existing}" to `{setting}` under [sandbox] in config.toml'
    )
