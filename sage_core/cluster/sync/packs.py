"""Git data on the move, and a way to use git on a folder that has no repository of its own."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sage_core.git.repo import Repo, line, locked

_LOOSE = 100
"""With fewer objects than this a pack is not worth keeping whole, as git itself reckons."""


class Shadow(Repo):
    """Git's view of `root` from outside: objects are in `common_dir`, the index in `git_dir`."""

    def make(self, object_format: str) -> None:
        self.git_dir.mkdir(parents=True, exist_ok=True)
        with locked(self.common_dir):
            if not (self.common_dir / "info").exists():
                flags = ("--bare", "--template=", f"--object-format={object_format}")
                Repo(self.common_dir, self.common_dir, self.common_dir).run("init", *flags)
                (self.common_dir / "info").mkdir()

    def run(self, *args: str | Path, **options: Any) -> bytes:
        places = {"GIT_DIR": str(self.common_dir), "GIT_WORK_TREE": str(self.root)}
        options["env"] = places | dict(options.get("env") or {})
        options["index"] = options.get("index") or self.git_dir / "index"
        return super().run(*args, **options)


def pack(repo: Repo, trees: list[str], known: list[str], commits: Iterable[str] = ()) -> bytes:
    """These commits and trees, without whatever the `known` trees hold."""
    wanted, listing = [tree for tree in trees if tree not in known], _lines(commits)
    if wanted:
        found = line(repo.run("cat-file", "--batch-check", stdin=_lines(known))).split("\n")
        shared = [f"^{each.split()[0]}" for each in found if " tree " in each]
        listing += repo.run("rev-list", "--objects", "--stdin", stdin=_lines(wanted + shared))
    return listing and repo.run("pack-objects", "--quiet", "--stdout", stdin=listing)


def unpack(repo: Repo, data: bytes) -> None:
    if data:
        is_small = int.from_bytes(data[8:12]) < _LOOSE
        repo.run(*(("unpack-objects", "-q") if is_small else ("index-pack", "--stdin")), stdin=data)


def _lines(items: Iterable[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()
