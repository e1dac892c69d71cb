"""The present files as a git tree, and a tree as the present files.

Neither direction touches HEAD, the user's index or the stash.
"""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sage_core.base.errors import SageError
from sage_core.git.repo import Repo, fields, joined, line, listed, locked

LARGEST_NEW_FILE = 100 * 2**20
"""An untracked file past this size is data, and is kept out of the user's repository."""
ABSENT, SUBMODULE = "000000", "160000"


class Snapshot(NamedTuple):
    tree: str
    left_out: list[str]
    """Untracked things that a tree cannot or should not hold, such as another repository."""


class Entry(NamedTuple):
    mode: str
    id: str


class Change(NamedTuple):
    path: str
    old: Entry
    new: Entry

    @property
    def is_submodule(self) -> bool:
        return SUBMODULE in (self.old.mode, self.new.mode)

    def reverse(self) -> "Change":
        return Change(self.path, self.new, self.old)


def take(repo: Repo, cache: Path | None = None) -> Snapshot:
    """The tracked and the new files as they are now.

    A private index in `cache` remembers which of them have been read. It starts again from the
    user's whenever it might give another answer than that would.
    """
    cache = (cache or repo.git_dir / "sage").absolute()
    real = repo.git_dir / "index"
    kept = cache / f"index-{_version(real)}-{_version(repo.common_dir / 'info/exclude')}"
    index = cache / f"index-of-{os.getpid()}"  # the git of a killed process may still be writing
    with locked(cache):
        for stale in set(cache.glob("index-*")) - {kept}:
            stale.unlink(missing_ok=True)
        if not (snapshot := _from_cache(repo, kept, index)):
            index.unlink(missing_ok=True)
            if real.exists():
                shutil.copy2(real, index)  # git compares the time of the index with each file's
            snapshot, _ = _refresh(repo, index)
        index.rename(kept)
    return snapshot


def changes(repo: Repo, old: str, new: str) -> list[Change]:
    """How two trees differ, path by path."""
    args = ("diff-tree", "-r", "-z", "--ignore-submodules=none", "--end-of-options", old, new, "--")
    output = fields(repo.run(*args))
    found = []
    for summary, path in zip(output[::2], output[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = summary[1:].split()
        found.append(Change(path, Entry(old_mode, old_id), Entry(new_mode, new_id)))
    return found


def stage(repo: Repo, edits: Iterable[Change], index: Path | None = None) -> None:
    """Make these changes in an index, by default the user's."""
    entries = joined(f"{new.mode} {new.id}\t{path}" for path, _, new in edits)
    repo.run("update-index", "-z", "--index-info", stdin=entries, index=index)


def edited(repo: Repo, tree: str, edits: list[Change]) -> str:
    """The tree with these changes made."""
    if not edits:
        return tree
    with index_of(repo, tree) as index:
        stage(repo, edits, index)
        return line(repo.run("write-tree", index=index))


@contextmanager
def index_of(repo: Repo, tree: str) -> Iterator[Path]:
    with TemporaryDirectory(prefix="sage-") as folder:
        index = Path(folder, "index")
        repo.run("read-tree", tree, index=index)
        yield index


def restore(repo: Repo, old: str, new: str) -> list[str]:
    """Turn the present files, whose snapshot is `old`, into `new`. Return the paths changed.

    Submodules stay as they are, and so does a file that `new` lacks because it ignores it.
    """
    edits = plan(repo, old, new)
    rules = [each for each in edits if os.path.basename(each.path) == ".gitignore"]
    write(repo, new, rules)
    spared = repo.ignored(each.path for each in edits if each.new.mode == ABSENT)
    edits = [each for each in edits if each.path not in spared]
    write(repo, new, [each for each in edits if each not in rules])
    return [each.path for each in edits]


def plan(repo: Repo, old: str, new: str) -> list[Change]:
    """What to `write` to get from the snapshot `old` to `new`, if that can lose nothing."""
    edits = [each for each in changes(repo, old, new) if not each.is_submodule]
    if unsaved := {*_in_the_way(repo, edits), *_overlooked(repo, edits)}:
        raise SageError(
            f"nothing was changed, as git has no copy of what is in {listed(unsaved)}; "
            "move that out of the way"
        )
    return edits


def write(repo: Repo, tree: str, edits: list[Change]) -> None:
    """Make the changes that lead to `tree`. Each file is whole, old or new, at every moment."""
    if not edits:
        return
    arriving = [each.path for each in edits if each.new.mode != ABSENT]
    with index_of(repo, tree) as index, _staging(repo) as staging:
        args = ("checkout-index", f"--prefix={staging}/", "-z", "--stdin")
        repo.run(*args, stdin=joined(arriving), index=index)
        for change in edits:
            if change.new.mode == ABSENT:
                (repo.root / change.path).unlink(missing_ok=True)
                with suppress(OSError):
                    os.removedirs((repo.root / change.path).parent)
        for path in arriving:
            _replace(staging / path, repo.root / path)


def _in_the_way(repo: Repo, edits: list[Change]) -> list[str]:
    """Whatever stands where a new file would go, and is not about to be deleted."""
    found: set[Path] = set()
    for path, _, new in (each for each in edits if each.old.mode == ABSENT):
        target = repo.root / path
        above = (repo.root / parent for parent in reversed(Path(path).parents))
        if blocker := next(filter(_is_leaf, above), None):
            found.add(blocker)
        elif not _is_leaf(target):
            found.update(filter(_is_leaf, target.rglob("*")))
        elif not _holds(repo, path, new):
            found.add(target)
    # Not by name: some file systems ignore case.
    leaving = {_version(repo.root / each.path) for each in edits if each.new.mode == ABSENT}
    return [str(each.relative_to(repo.root)) for each in found if _version(each) not in leaving]


def _overlooked(repo: Repo, edits: list[Change]) -> list[str]:
    """The files with edits that `--skip-worktree` or `--assume-unchanged` hides from git."""
    old = {each.path: each.old for each in edits if each.old.mode != ABSENT}
    entries = fields(repo.run("ls-files", "-z", "-v")) if old else []
    flagged = old.keys() & {entry[2:] for entry in entries if entry[0] in "Ssh"}
    present = (path for path in flagged if (repo.root / path).is_file())
    return [path for path in present if not _holds(repo, path, old[path])]


def _holds(repo: Repo, path: str, entry: Entry) -> bool:
    return (repo.root / path).is_file() and line(repo.run("hash-object", "--", path)) == entry.id


def _from_cache(repo: Repo, kept: Path, index: Path) -> Snapshot | None:
    with suppress(FileNotFoundError, SageError):  # `git gc` may have taken the files that it names
        snapshot, touched = _refresh(repo, kept.rename(index))
        if not any(_leaves_out(repo.root / path) for path in touched):
            return snapshot
    return None


def _refresh(repo: Repo, index: Path) -> tuple[Snapshot, list[str]]:
    """Bring an index up to date. Return its snapshot, and the paths that had changed."""
    report = line(repo.run("add", "--update", "--verbose", index=index))
    new = fields(repo.run("ls-files", "-z", "--others", "--exclude-standard", index=index))
    left_out = {path for path in new if not _fits(repo.root / path)}
    if taken := [path for path in new if path not in left_out]:
        args = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        repo.run(*args, stdin=joined(taken), index=index)
    snapshot = Snapshot(line(repo.run("write-tree", index=index)), sorted(left_out))
    return snapshot, re.findall(r"^.*? '(.*)'$", report, re.M) + taken


def _leaves_out(path: Path) -> bool:
    """Whether this file's change can put a file out of the snapshot."""
    return path.name == ".gitignore" or (path.is_file() and not _fits(path))


def _fits(path: Path) -> bool:
    with suppress(OSError):
        found = path.lstat()
        small = stat.S_ISREG(found.st_mode) and found.st_size <= LARGEST_NEW_FILE
        return stat.S_ISLNK(found.st_mode) or (small and os.access(path, os.R_OK))
    return False


def _version(path: Path) -> str:
    with suppress(FileNotFoundError):
        found = path.lstat()
        return f"{found.st_ino}.{found.st_mtime_ns}.{found.st_size}"
    return "none"


def _is_leaf(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_dir())


@contextmanager
def _staging(repo: Repo) -> Iterator[Path]:
    """A folder that git ignores, from which a rename reaches the files."""
    folder = repo.root / ".sage-staging"
    with locked(repo.git_dir / "sage"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            (folder / ".gitignore").write_text("*\n")
            yield folder / "files"
        finally:
            shutil.rmtree(folder / "files", ignore_errors=True)
            shutil.rmtree(folder)


def _replace(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir() and not target.is_symlink():
        for folder, _, _ in os.walk(target, topdown=False):
            os.rmdir(folder)
    elif target.is_file() and not target.is_symlink() and not source.is_symlink():
        access = target.stat().st_mode & 0o666  # a private file stays private
        source.chmod(access | (source.stat().st_mode & (access & 0o444) >> 2))
    source.replace(target)
