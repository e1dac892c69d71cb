"""A git folder of the agent's own, which the sandbox shows in place of its worktree's.

It borrows the real repository's objects and copies its refs, so all of git works inside and none
of it touches the real one. Only the commits on the agent's branch are carried out, as a pack. The
agent can put anything in that folder, so only a git inside the sandbox ever opens it.
"""

import os
import re
from collections.abc import Callable
from pathlib import Path

from sage_core.base import files
from sage_core.git.repo import Repo, line

Run = Callable[[list[str], bytes], bytes]
"""Runs a command inside the sandbox, with this input, and returns its output."""

_BORROWED = ("hooks", "info", "shallow", "git-crypt")
_CONFIG = """\
[include]
    path = shared-config
[core]
    repositoryformatversion = 1
    bare = false
[extensions]
    objectformat = {format}
[commit]
    gpgsign = false
[gc]
    auto = 0
[maintenance]
    auto = false
"""
_CARRY_IN = """
folder=$1 branch=$2 tip=$3
cat >"$folder/packed-refs.new" && mv "$folder/packed-refs.new" "$folder/packed-refs" || exit
[ -z "$tip" ] || { git update-ref "$branch" "$tip" && git reset --quiet; }
"""
_CARRY_OUT = """
tip=$(git rev-parse --verify "$1") && echo "$tip" || exit
[ "$tip" = "$2" ] || printf '%s\\n' "$tip" "^$2" | git pack-objects --revs --local --stdout -q
"""


class PrivateRepository:
    def __init__(self, repo: Repo, branch: str) -> None:
        self.repo = repo
        self.folder = repo.git_dir / "sage-sandbox"
        self._branch = f"refs/heads/{branch}"
        self._agreed = repo.git_dir / "sage-sandbox-tip"
        """The commit that the branch was at when it was last the same in both."""
        self._refs = b""
        self._stamp: object = None

    def make(self) -> None:
        if self.folder.exists():
            return
        draft, shared = self.folder.with_suffix(f".{os.urandom(4).hex()}"), self.repo.common_dir
        for folder in ("objects/info", "refs/heads"):
            (draft / folder).mkdir(parents=True)
        for name in _BORROWED:
            if (shared / name).exists():
                (draft / name).symlink_to(shared / name)
        (draft / "shared-config").symlink_to(shared / "config")
        files.write(draft / "objects/info/alternates", f"{shared / 'objects'}\n")
        files.write(draft / "HEAD", f"ref: {self._branch}\n")
        hashes = line(self.repo.run("rev-parse", "--show-object-format"))
        files.write(draft / "config", _CONFIG.format(format=hashes))
        self._agreed.unlink(missing_ok=True)
        draft.rename(self.folder)

    def carry_in(self, run: Run) -> None:
        """Show it the real refs, and the real branch if that has been moved, as by a sync."""
        self.carry_out(run)  # what a killed runner left
        listing = ("for-each-ref", "--format=%(objectname) %(refname)")
        refs = self.repo.run(*listing, "refs/heads", "refs/remotes", "refs/tags")
        if refs == self._refs:
            return
        found = re.search(rf"(?m)^(\w+) {re.escape(self._branch)}$", os.fsdecode(refs))
        moved = found[1] if found and found[1] != self._tip() else ""
        run(["sh", "-c", _CARRY_IN, "git", str(self.repo.git_dir), self._branch, moved], refs)
        if moved:
            files.write(self._agreed, moved)
        self._refs, self._stamp = refs, self._present_stamp()

    def carry_out(self, run: Run) -> None:
        """Put its new commits on the real branch. If that has moved too, their files remain."""
        if (stamp := self._present_stamp()) == self._stamp or not (old := self._tip()):
            return
        said, _, pack = run(["sh", "-c", _CARRY_OUT, "git", self._branch, old], b"").partition(
            b"\n"
        )
        new = said.decode(errors="replace")
        if new != old and re.fullmatch(r"[0-9a-f]{40,64}", new):
            self.repo.run("unpack-objects", "--strict", "-q", stdin=pack)
            if self.repo.resolve(self._branch) == old:
                self.repo.run(
                    "update-ref", "-m", "commits made in the sandbox", self._branch, new, old
                )
            if self.repo.resolve(self._branch) == new:
                self.repo.run("read-tree", "--reset", new)
                files.write(self._agreed, new)
        self._stamp = stamp

    def _tip(self) -> str:
        return files.read_text(self._agreed)

    def _present_stamp(self) -> object:
        """It changes whenever the branch does."""
        paths: list[Path] = [self.folder / self._branch, self.folder / "packed-refs"]
        found = [path.lstat() for path in paths if os.path.lexists(path)]
        return [(each.st_ino, each.st_ctime_ns) for each in found]
