"""The present files as a git tree. HEAD, the user's index and the stash are not touched.

A private index remembers which files have been read. It starts again from the user's whenever it
might give another answer than that would.
"""

import math
import os
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import NamedTuple, TypedDict, cast

from sage_core.base import files
from sage_core.base.errors import SageError
from sage_core.git import raw, trees
from sage_core.git.disk import restore as restore
from sage_core.git.repo import Repo, fields, joined, line, locked
from sage_core.git.trees import ABSENT as ABSENT
from sage_core.git.trees import SUBMODULE as SUBMODULE
from sage_core.git.trees import Change as Change
from sage_core.git.trees import Entry
from sage_core.git.trees import changes as changes
from sage_core.git.trees import edited as edited
from sage_core.git.trees import index_of as index_of
from sage_core.git.trees import stage as stage

MIB = 2**20


class Limits(NamedTuple):
    """In bytes, how much that the user has not added to git may enter their repository."""

    new_file: float
    all_new_files: float
    """The smallest files come first."""
    edited_file: float


WORK = Limits(new_file=100 * MIB, all_new_files=math.inf, edited_file=math.inf)
CHECKPOINT = Limits(new_file=5 * MIB, all_new_files=50 * MIB, edited_file=5 * MIB)


class Snapshot(NamedTuple):
    tree: str
    """As `git add` would store the files, so it is fit to commit."""
    left_out: list[str]
    """What is past the limits, cannot be read, or is another repository."""


class _Notes(TypedDict):
    """What is known of a private index."""

    tree: str
    raw_tree: str
    new: dict[str, int]
    """The untracked files in it, and their sizes."""
    raw: dict[str, list[str]]
    """The raw entries that differ from its own."""
    too_large: list[str]
    """Converted files that it holds, of which no raw copy is kept."""


class _Scan(NamedTuple):
    """How the files differ from an index."""

    edited: list[str]
    deleted: list[str]
    new: list[str]


def take(repo: Repo, cache: Path | None = None, limits: Limits = WORK) -> Snapshot:
    """The tracked and the new files as they are now."""
    notes, left_out = _Index(repo, cache, limits, keeps_raw=False).update()
    return Snapshot(notes["tree"], left_out)


def take_raw(repo: Repo, cache: Path) -> tuple[Snapshot, str]:
    """A snapshot within the limits of a checkpoint, and its raw tree."""
    notes, left_out = _Index(repo, cache, CHECKPOINT, keeps_raw=True).update()
    return Snapshot(notes["tree"], sorted({*left_out, *notes["too_large"]})), notes["raw_tree"]


def written_since(repo: Repo, cache: Path, when: float) -> list[str]:
    """The paths that have changed since `take_raw` last ran, at `when`. This writes nothing."""
    with suppress(StopIteration):
        scan = _scan(repo, next(_folder(repo, cache, CHECKPOINT).glob("index-for-*")))
        present = (path for path in (*scan.edited, *scan.new) if _time(repo.root / path) >= when)
        return sorted({*present, *scan.deleted})
    return []


class _Index:
    def __init__(self, repo: Repo, cache: Path | None, limits: Limits, *, keeps_raw: bool) -> None:
        self._repo = repo
        self._limits = limits
        self._keeps_raw = keeps_raw
        self._folder = _folder(repo, cache, limits)
        sources = ("info/exclude", "info/attributes", "config")
        versions = [_version(repo.git_dir / "index")]
        versions += (_version(repo.common_dir / name) for name in sources)
        self._kept = self._folder / f"index-for-{'-'.join(versions)}-{keeps_raw:d}"
        self._notes = self._folder / "notes.json"
        # Under a name of its own, as the git of a killed process may still be writing.
        self._draft = self._folder / f"index-of-{os.getpid()}"

    def update(self) -> tuple[_Notes, list[str]]:
        with locked(self._folder):
            for stale in set(self._folder.glob("index-*")) - {self._kept}:
                stale.unlink(missing_ok=True)
            with suppress(SageError):  # `git gc` may have taken the files that it names
                if self._kept.exists() and (found := self._go_on()):
                    return found
            return self._start_again()

    def _go_on(self) -> tuple[_Notes, list[str]] | None:
        repo, notes = self._repo, cast(_Notes, files.read_cache(self._notes))
        if notes.keys() != _Notes.__required_keys__:
            return None
        scan = _scan(repo, self._kept)
        sizes, left_out = self._admit(scan, notes["new"])
        taken = [path for path in (*scan.edited, *scan.new) if path not in left_out]
        dropped = [*scan.deleted, *(notes["new"].keys() & left_out)]
        if not (taken or dropped):
            repo.tree_of(notes["raw_tree"])  # which fails if it is gone
            return notes, sorted(left_out)
        names = {os.path.basename(path) for path in (*taken, *dropped)}
        if names & {".gitignore", ".gitattributes"} or repo.ignored(scan.deleted):
            return None
        self._kept.rename(self._draft)
        return self._record(notes, taken, dropped, sizes, taken), sorted(left_out)

    def _start_again(self) -> tuple[_Notes, list[str]]:
        repo = self._repo
        for index in (self._kept, self._draft):
            index.unlink(missing_ok=True)
        with suppress(FileNotFoundError):  # git compares the time of the index with each file's
            shutil.copy2(repo.git_dir / "index", self._draft)
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(raw.convertible, repo, self._draft) if self._keeps_raw else None
            scan = _scan(repo, self._draft)
        sizes, left_out = self._admit(scan, {})
        taken = [path for path in (*scan.edited, *scan.new) if path not in left_out]
        suspects = list({*taken, *(asked.result() if asked else ())} - left_out)
        blank = _Notes(tree="", raw_tree="", new={}, raw={}, too_large=[])
        return self._record(blank, taken, scan.deleted, sizes, suspects), sorted(left_out)

    def _admit(self, scan: _Scan, known: dict[str, int]) -> tuple[dict[str, int], set[str]]:
        """The untracked files that fit, with their sizes, and all the paths that do not."""
        root, limits = self._repo.root, self._limits
        deleted, left_out = set(scan.deleted), set()
        sizes: dict[str, float] = {path: n for path, n in known.items() if path not in deleted}
        for path in scan.edited:
            if path in known:
                sizes[path] = _size(root / path)
            elif not (root / path).is_dir():  # which is a submodule
                size = _size(root / path)
                if size == math.inf or size > limits.edited_file:
                    left_out.add(path)
        sizes |= {path: _size(root / path) for path in scan.new}
        admitted, total = {}, 0.0
        for size, path in sorted((size, path) for path, size in sizes.items()):
            total += size
            if size <= limits.new_file and total <= limits.all_new_files:
                admitted[path] = int(size)
            else:
                left_out.add(path)
        return admitted, left_out

    def _record(
        self,
        old: _Notes,
        taken: list[str],
        dropped: list[str],
        sizes: dict[str, int],
        suspects: list[str],
    ) -> _Notes:
        """Bring the draft up to date and keep it. The raw bytes of `suspects` may be new."""
        repo = self._repo
        with ThreadPoolExecutor() as pool:
            asked = pool.submit(raw.conversions, repo, suspects if self._keeps_raw else [])
            for flag, paths in (("--force-remove", dropped), ("--remove", taken)):
                if paths:
                    args = ("update-index", "--add", "--replace", flag, "-z", "--stdin")
                    repo.run(*args, stdin=joined(paths), index=self._draft)
            tree = line(repo.run("write-tree", index=self._draft))
        converted, stale = asked.result(), {*suspects, *dropped}
        filtered = (path for path, how in converted.items() if how == "filter")
        large = {path for path in filtered if raw.size(repo, path) > self._limits.edited_file}
        small = {path: how for path, how in converted.items() if path not in large}
        overlay = {path: Entry(*entry) for path, entry in old["raw"].items() if path not in stale}
        overlay |= raw.differences(repo, tree, small)
        edits = [Change(path, entry, entry) for path, entry in overlay.items()]
        notes = _Notes(
            tree=tree,
            raw_tree=trees.edited(repo, tree, edits),
            new=sizes,
            raw={path: list(entry) for path, entry in overlay.items()},
            too_large=sorted(large | (set(old["too_large"]) - stale)),
        )
        files.write(self._notes, dumps(notes))  # as ASCII, since a path may be any bytes
        self._draft.rename(self._kept)
        return notes


def _scan(repo: Repo, index: Path) -> _Scan:
    with ThreadPoolExecutor() as pool:
        others = ("ls-files", "-z", "--others", "--exclude-standard")
        new = pool.submit(repo.run, *others, index=index)
        known = ("diff-files", "-z", "--name-status", "--ignore-submodules=dirty")
        output = fields(repo.run(*known, index=index))
    statuses = dict(zip(output[1::2], output[::2], strict=True))
    return _Scan(
        edited=[path for path, status in statuses.items() if status != "D"],
        deleted=[path for path, status in statuses.items() if status == "D"],
        new=fields(new.result()),
    )


def _folder(repo: Repo, cache: Path | None, limits: Limits) -> Path:
    name = "checkpoint" if limits == CHECKPOINT else "snapshot"
    return (cache or repo.git_dir / "sage").absolute() / name


def _size(path: Path) -> float:
    """The size of a file or link. What a tree cannot hold is infinite."""
    try:
        found = path.lstat()
    except FileNotFoundError:
        return 0
    except OSError:
        return math.inf
    readable = stat.S_ISREG(found.st_mode) and os.access(path, os.R_OK)
    return found.st_size if readable or stat.S_ISLNK(found.st_mode) else math.inf


def _time(path: Path) -> float:
    with suppress(OSError):
        return path.lstat().st_ctime
    return 0


def _version(path: Path) -> str:
    with suppress(FileNotFoundError):
        found = path.lstat()
        return f"{found.st_ino}.{found.st_mtime_ns}.{found.st_size}"
    return "none"
