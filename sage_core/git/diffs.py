"""The difference between two trees, in the forms that people and editors read."""

import re
from itertools import count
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
    added: int = 0
    removed: int = 0
    binary: bool = False

    @property
    def names(self) -> tuple[str, str]:
        return self.old_path, self.path

    @property
    def has_lines(self) -> bool:
        """Whether it is text on both sides, so that a part of the change makes sense."""
        return self.old.is_file and self.new.is_file and not self.binary

    def is_under(self, place: str) -> bool:
        folder = f"{wellformed(place)}/"
        return any(f"{wellformed(name)}/".startswith(folder) for name in self.names)

    def shown(self) -> ChangedFile:
        return ChangedFile(
            path=wellformed(self.path),
            old_path=wellformed(self.old_path),
            status=self.status,
            added=self.added,
            removed=self.removed,
            binary=self.binary,
        )


class Place(NamedTuple):
    """A place in a patch: which file, and how many characters into that."""

    file: int
    offset: int


class Diff(NamedTuple):
    repo: Repo
    old: str
    new: str

    def files(self, *paths: str, counted: bool = True) -> list[FileChange]:
        """Unless they are `counted`, no modified file is read, and none is known to be binary."""
        if self.old == self.new:
            return []
        form = ("-z", "--raw", *(["--numstat"] if counted else []))
        output = iter(fields(self._show(*form, paths=paths)))
        found: list[FileChange] = []
        places = count()
        for field in output:
            if field.startswith(":"):
                old_mode, new_mode, old_id, new_id, letters = field[1:].split()
                status, old_path = _STATUS.get(letters[0], "modified"), next(output)
                path = next(output) if status == "renamed" else old_path
                old, new = Entry(old_mode, old_id), Entry(new_mode, new_id)
                found.append(FileChange(path, old_path, old, new, status))
                continue
            added, removed, named = field.split("\t", 2)
            if not named:  # a rename's two names follow
                next(output), next(output)
            place = next(places)
            if added == "-":
                found[place] = found[place]._replace(binary=True)
            else:
                found[place] = found[place]._replace(added=int(added), removed=int(removed))
        return found

    def page(
        self, files: list[FileChange], start: Place, size: int, *, binary: bool = False
    ) -> tuple[str, Place | None]:
        """Some characters of the patch, and where the rest starts. Later files are not read."""
        text, (number, offset), batch = "", start, 1
        while number < len(files):
            for patch in self._texts_of(files[number : number + batch], binary=binary):
                end = offset + size - len(text)
                text += patch[offset:end]
                if end < len(patch):
                    return text, Place(number, end)
                number, offset = number + 1, 0
            batch = min(batch * 2, _NAMED // 2)
        return text, None

    def patches(self, files: list[FileChange], *form: str, setting: str = "") -> list[bytes]:
        """The patch of each of these files. If they are few, no other file is compared."""
        if not files:
            return []
        wanted = {each.names for each in files}
        paths = tuple({path for names in wanted for path in names}) if len(files) <= _NAMED else ()
        listed = self.files(*paths, counted=False)
        if not wanted <= {each.names for each in listed}:  # among fewer files, other renames
            paths, listed = (), self.files(counted=False)
        patch = self._show("--patch", *form, paths=paths, setting=setting)
        sections = iter(re.split(rb"^(?=diff --git )", patch, flags=re.M)[1:])
        found = {
            each.names: next(sections) + (next(sections) if _retyped(each) else b"")
            for each in listed
        }
        return [found[each.names] for each in files]

    def patch(self, files: list[FileChange], *, binary: bool = False) -> str:
        """With `binary`, a patch from which `git apply` makes every byte."""
        return "".join(self._texts_of(files, binary=binary))

    def texts(self, file: FileChange) -> tuple[str | None, str | None]:
        """A file before and after: empty where it does not exist, None where it is not text."""
        return self._text(file.old), self._text(file.new)

    def _texts_of(self, files: list[FileChange], *, binary: bool) -> list[str]:
        form = ["--binary"] if binary else []
        patches = dict(zip(files, self.patches(files, *form), strict=True))
        if binary and (foreign := [file for file, patch in patches.items() if not _is_utf8(patch)]):
            with NamedTemporaryFile("w") as rules:  # JSON holds only UTF-8, so encode these too
                print("* -diff", file=rules, flush=True)
                encoded = self.patches(foreign, *form, setting=f"core.attributesFile={rules.name}")
            patches.update(zip(foreign, encoded, strict=True))
        return [patch.decode(errors="replace") for patch in patches.values()]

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


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
