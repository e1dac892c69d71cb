"""The difference between two trees, in the forms that people and editors read."""

import re
from tempfile import NamedTemporaryFile
from typing import NamedTuple

from sage_core.base.text import decode, encoding_of, wellformed
from sage_core.git import trees
from sage_core.git.repo import Repo, fields
from sage_core.git.trees import Entry
from sage_core.protocol.review import ChangedFile, FileStatus

_STATUS: dict[str, FileStatus] = {"A": "added", "D": "deleted", "R": "renamed"}
_NAMED = 200
"""For more files than this, git is asked for all of them."""


class FileChange(NamedTuple):
    path: str
    old_path: str
    old: Entry
    new: Entry
    status: FileStatus
    added: int
    removed: int
    binary: bool

    @property
    def has_lines(self) -> bool:
        """Whether it is text on both sides, so that a part of the change makes sense."""
        return self.old.is_file and self.new.is_file and not self.binary

    def is_under(self, place: str) -> bool:
        names = (self.path, self.old_path)
        return any(f"{wellformed(name)}/".startswith(f"{wellformed(place)}/") for name in names)

    def shown(self) -> ChangedFile:
        return ChangedFile(
            path=wellformed(self.path),
            old_path=wellformed(self.old_path),
            status=self.status,
            added=self.added,
            removed=self.removed,
            binary=self.binary,
        )


class Diff(NamedTuple):
    repo: Repo
    old: str
    new: str

    def files(self, *paths: str) -> list[FileChange]:
        output = iter(fields(self._show("-z", "--raw", "--numstat", paths=paths)))
        summaries, found = [], list[FileChange]()
        for field in output:
            if field.startswith(":"):
                summary = field[1:].split()
                old_path = next(output)
                summaries.append((summary, old_path, next(output) if "R" in field else old_path))
                continue
            added, removed, named = field.split("\t", 2)
            if not named:  # a rename's two names follow
                next(output), next(output)
            (old_mode, new_mode, old_id, new_id, status), old_path, path = summaries[len(found)]
            found.append(
                FileChange(
                    path=path,
                    old_path=old_path,
                    old=Entry(old_mode, old_id),
                    new=Entry(new_mode, new_id),
                    status=_STATUS.get(status[0], "modified"),
                    added=int(added.replace("-", "0")),
                    removed=int(removed.replace("-", "0")),
                    binary=added == "-",
                )
            )
        return found

    def patches(self, files: list[FileChange], *form: str, setting: str = "") -> list[bytes]:
        """The patch of each of these files. If they are few, no other file is compared."""
        if not files:
            return []
        paths = tuple({path for each in files for path in (each.old_path, each.path)})
        if len(files) > _NAMED or not {*files} <= {*(listed := self.files(*paths))}:
            paths, listed = (), self.files()  # among fewer files, git may see other renames
        patch = self._show("--patch", *form, paths=paths, setting=setting)
        sections = iter(re.split(rb"^(?=diff --git )", patch, flags=re.M)[1:])
        found = {
            each: next(sections) + (next(sections) if _retyped(each) else b"") for each in listed
        }
        return [found[each] for each in files]

    def patch(self, files: list[FileChange], *, binary: bool = False) -> str:
        """With `binary`, a patch from which `git apply` makes every byte."""
        patch = b"".join(self.patches(files, *(["--binary"] if binary else [])))
        if binary and patch.decode(errors="replace").encode() != patch:
            with NamedTemporaryFile("w") as rules:  # JSON holds only UTF-8, so encode every file
                print("* -diff", file=rules, flush=True)
                setting = f"core.attributesFile={rules.name}"
                patch = b"".join(self.patches(files, "--binary", setting=setting))
        return patch.decode(errors="replace")

    def texts(self, file: FileChange) -> tuple[str | None, str | None]:
        """A file before and after: empty where it does not exist, None where it is not text."""
        return self._text(file.old), self._text(file.new)

    def _text(self, entry: Entry) -> str | None:
        if entry.mode in (trees.ABSENT, trees.SUBMODULE):
            return ""
        (data,) = trees.blobs(self.repo, [entry.id])
        if b"\0" in data and encoding_of(data) == "utf-8":
            return None
        return None if "\0" in (text := decode(data)) else text

    def _show(self, *form: str, paths: tuple[str, ...] = (), setting: str = "") -> bytes:
        settings = ("-c", "core.quotePath=false", *(("-c", setting) if setting else ()))
        args = ("diff-tree", "-r", "-M", *form, self.old, self.new, "--", *paths)
        return self.repo.run("--literal-pathspecs", *settings, *args)


def _retyped(file: FileChange) -> bool:
    """Git shows a file that became a link, or the like, as one deleted and one added."""
    kinds = {entry.mode[:2] for entry in (file.old, file.new) if entry.mode != trees.ABSENT}
    return len(kinds) == 2
