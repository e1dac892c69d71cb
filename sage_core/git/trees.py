"""Git's trees as data: what they hold, how two differ, and new ones made from old."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sage_core.base.errors import SageError
from sage_core.git.repo import Repo, fields, joined, line

ABSENT, SUBMODULE, LINK, PLAIN, PROGRAM = "000000", "160000", "120000", "100644", "100755"
_FEW = 200
"""How many paths go on a command line, and how many blobs are in memory at once."""


class Entry(NamedTuple):
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode in (PLAIN, PROGRAM)

    def removed(self) -> "Entry":
        """What stands for no file, with an id of this repository's length."""
        return Entry(ABSENT, "0" * len(self.id))


class Change(NamedTuple):
    path: str
    old: Entry
    new: Entry

    @property
    def is_submodule(self) -> bool:
        return SUBMODULE in (self.old.mode, self.new.mode)

    def reverse(self) -> "Change":
        return Change(self.path, self.new, self.old)


def changes(repo: Repo, old: str, new: str) -> list[Change]:
    """How two trees differ, path by path."""
    if old == new:
        return []
    args = ("diff-tree", "-r", "-z", "--ignore-submodules=none", "--end-of-options", old, new, "--")
    output = fields(repo.run(*args))
    found = []
    for summary, path in zip(output[::2], output[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = summary[1:].split()
        found.append(Change(path, Entry(old_mode, old_id), Entry(new_mode, new_id)))
    return found


def entries(repo: Repo, tree: str, paths: Collection[str]) -> dict[str, Entry]:
    """Those of these paths that are files in a tree."""
    wanted, found = set(paths), {}
    named = wanted if len(wanted) <= _FEW else ()
    args = ("--literal-pathspecs", "ls-tree", "-r", "-z", tree, "--", *named)
    for row in fields(repo.run(*args)) if wanted else ():
        summary, _, path = row.partition("\t")
        if path in wanted:
            mode, _, blob = summary.split()
            found[path] = Entry(mode, blob)
    return found


def stage(repo: Repo, edits: Iterable[Change], index: Path | None = None) -> None:
    """Make these changes in an index, by default the user's."""
    listing = joined(f"{new.mode} {new.id}\t{path}" for path, _, new in edits)
    repo.run("update-index", "-z", "--index-info", stdin=listing, index=index)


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


def blobs(repo: Repo, ids: list[str]) -> Iterator[bytes]:
    """The contents of these blobs, in order."""
    for first in range(0, len(ids), _FEW):
        batch = ids[first : first + _FEW]
        output = repo.run("cat-file", "--batch", stdin="".join(f"{i}\n" for i in batch).encode())
        start = 0
        for blob in batch:
            body = output.index(b"\n", start) + 1
            if (size := output[start:body].split()[-1]) == b"missing":
                raise SageError(f"{repo.root} has lost the object {blob[:12]}", code="not_found")
            start = body + int(size) + 1
            yield output[body : start - 1]


def store(repo: Repo, data: bytes) -> str:
    """The id of a new blob with exactly these bytes."""
    return line(repo.run("hash-object", "-w", "--stdin", stdin=data))


def is_under(path: str, places: Collection[str]) -> bool:
    """Whether a path is one of these, or is in one of them."""
    parts = path.split("/")
    above = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
    return any(each in places or f"{each}/" in places for each in above)
