"""Files as they are on disk, where git would store something else.

Git cleans a file on its way in and smudges it on its way out: filters, line ends, encodings.
That can lose bytes, so a *raw* tree holds the bytes themselves. It must never be pushed, as it
may hold what a filter encrypts. A file of git-lfs stays a pointer even there: nothing is lost.
"""

import os
import stat
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from sage_core.git import trees
from sage_core.git.repo import Repo, fields, joined, line
from sage_core.git.trees import Change, Entry

Conversion = Literal["lfs", "filter", "text"]
_TEXT_ATTRIBUTES = ("text", "crlf", "eol", "ident", "working-tree-encoding")


def conversions(repo: Repo, paths: Collection[str]) -> dict[str, Conversion]:
    """Those of these paths that git converts, and how."""
    every: dict[str, Conversion] = dict.fromkeys(paths, "text")
    return (every if paths and _converts_all(repo) else {}) | by_attributes(repo, paths)


def by_attributes(repo: Repo, paths: Collection[str]) -> dict[str, Conversion]:
    """Those that it converts whatever `core.autocrlf` says."""
    if not paths:
        return {}
    found: dict[str, Conversion] = {}
    asked = joined(f"./{path}" for path in paths)
    output = fields(repo.run("check-attr", "--all", "-z", "--stdin", stdin=asked))
    for named, attribute, value in zip(output[::3], output[1::3], output[2::3], strict=True):
        path = named.removeprefix("./")
        if attribute == "filter" and value != "unset":
            found[path] = "lfs" if value == "lfs" else "filter"
        elif attribute in _TEXT_ATTRIBUTES and value != "unset":
            found.setdefault(path, "text")
    return found


def convertible(repo: Repo, index: Path) -> list[str]:
    """The paths in an index that `conversions` may name."""
    plain = " ".join(f"!{attribute}" for attribute in ("filter", *_TEXT_ATTRIBUTES))
    only = () if _converts_all(repo) else (f":(exclude,attr:{plain})",)
    return fields(repo.run("ls-files", "-z", "--", *only, index=index))


def read(repo: Repo, paths: Collection[str]) -> dict[str, Entry]:
    """Store the files and links at these paths, raw. Whatever else is there is passed over."""
    found, modes = {}, {}
    for path in paths:
        mode = _mode(repo.root, path)
        if stat.S_ISLNK(mode):
            target = os.fsencode(os.readlink(repo.root / path))
            found[path] = Entry(trees.LINK, trees.store(repo, target))
        elif stat.S_ISREG(mode):
            modes[path] = trees.PROGRAM if mode & stat.S_IXUSR else trees.PLAIN
    lfs = [path for path, how in by_attributes(repo, modes).items() if how == "lfs"]
    ids = _hashed(repo, lfs) | _hashed(repo, list(modes.keys() - lfs), "--no-filters")
    return found | {path: Entry(mode, ids[path]) for path, mode in modes.items()}


def differences(repo: Repo, tree: str, converted: dict[str, Conversion]) -> dict[str, Entry]:
    """The raw entries of those converted files that a snapshot does not hold as they are."""
    held = trees.entries(repo, tree, [path for path, how in converted.items() if how != "lfs"])
    held = {path: entry for path, entry in held.items() if entry.is_file}
    if not held:
        return {}
    listing = "".join(f"{entry.id}\n" for entry in held.values()).encode()
    sizes = repo.run("cat-file", "--batch-check=%(objectsize)", stdin=listing).splitlines()
    suspects = [  # only a filter can change a file and keep its size
        path
        for path, stored in zip(held, sizes, strict=True)
        if converted[path] == "filter" or b"%d" % size(repo, path) != stored
    ]
    found = read(repo, suspects).items()
    return {path: Entry(held[path].mode, now.id) for path, now in found if now.id != held[path].id}


def smudged(repo: Repo, edits: list[Change]) -> list[Change]:
    """Changes between cleaned trees, as they would be between raw ones."""
    paths = [each.path for each in edits]
    converted = conversions(repo, paths)
    if not any(os.path.basename(path) == ".gitattributes" for path in paths):
        paths = list(converted)
    wanted = {path for path in paths if converted.get(path) != "lfs"}
    if not wanted:
        return edits
    old = _checked_out(repo, [each.reverse() for each in edits if each.path in wanted])
    new = _checked_out(repo, [each for each in edits if each.path in wanted])
    return [Change(path, old.get(path, was), new.get(path, now)) for path, was, now in edits]


def is_there(repo: Repo, path: str) -> bool:
    """Whether there is a file or a link at a path."""
    return stat.S_IFMT(_mode(repo.root, path)) in (stat.S_IFREG, stat.S_IFLNK)


def size(repo: Repo, path: str) -> int:
    try:
        return os.lstat(f"{repo.root}/{path}").st_size
    except OSError:
        return 0


def _checked_out(repo: Repo, edits: list[Change]) -> dict[str, Entry]:
    """The new side of these changes, as a checkout would write it."""
    arriving = {each.path: each for each in edits if each.new.is_file}
    with TemporaryDirectory(prefix="sage-") as folder:
        index = Path(folder, "index")
        trees.stage(repo, arriving.values(), index)
        repo.run("checkout-index", "--all", f"--prefix={folder}/files/", index=index)
        ids = _hashed(repo, [f"{folder}/files/{path}" for path in arriving], "--no-filters")
    pairs = zip(arriving.values(), ids.values(), strict=True)
    return {each.path: Entry(each.new.mode, blob) for each, blob in pairs}


def _hashed(repo: Repo, paths: list[str], *flags: str) -> dict[str, str]:
    if not paths:
        return {}
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
    listing = os.fsencode("".join(f'"{path.translate(escapes)}"\n' for path in paths))
    ids = line(repo.run("hash-object", "-w", *flags, "--stdin-paths", stdin=listing)).split()
    return dict(zip(paths, ids, strict=True))


def _mode(root: Path, path: str) -> int:
    """The mode of what is at a path, or 0. What lies beyond a link is not at that path."""
    try:
        if any((root / parent).is_symlink() for parent in Path(path).parents[:-1]):
            return 0
        return (root / path).lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _converts_all(repo: Repo) -> bool:
    setting = line(repo.run("config", "--type=bool-or-str", "core.autocrlf", ok=(0, 1)))
    return setting not in ("", "false")
