"""The difference between two snapshots, in the forms that people and editors read."""

from tempfile import NamedTemporaryFile
from typing import NamedTuple, TypedDict

from sage_core.base.text import decode, encoding_of, wellformed
from sage_core.git.repo import Repo, fields

_STATUS = {"A": "added", "D": "deleted", "R": "renamed"}


class File(TypedDict):
    path: str
    old_path: str
    status: str
    added: int
    removed: int
    binary: bool


class Diff(NamedTuple):
    repo: Repo
    old: str
    new: str

    def files(self) -> list[File]:
        names = iter(fields(self._show("-z", "--name-status")))
        counts = iter(fields(self._show("-z", "--numstat")))
        found = []
        for status, count in zip(names, counts, strict=True):
            old = new = next(names)
            if status[0] == "R":
                old, new, _ = next(counts), next(counts), next(names)
            added, removed, _ = count.split("\t", 2)
            found.append(
                File(
                    path=wellformed(new),
                    old_path=wellformed(old),
                    status=_STATUS.get(status[0], "modified"),
                    added=int(added.replace("-", "0")),
                    removed=int(removed.replace("-", "0")),
                    binary=added == "-",
                )
            )
        return found

    def patch(self, *paths: str, binary: bool = False) -> str:
        """With `binary`, a patch from which `git apply` makes every byte."""
        patch = self._show("--binary" if binary else "--patch", paths=paths)
        if binary and patch.decode(errors="replace").encode() != patch:
            with NamedTemporaryFile("w") as rules:  # JSON holds only UTF-8, so encode every file
                print("* -diff", file=rules, flush=True)
                patch = self._show(
                    "--binary", paths=paths, setting=f"core.attributesFile={rules.name}"
                )
        return patch.decode(errors="replace")

    def texts(self, file: File) -> tuple[str | None, str | None]:
        """A file before and after: empty where it does not exist, None where it is not text."""
        return self._text(self.old, file["old_path"]), self._text(self.new, file["path"])

    def _text(self, tree: str, path: str) -> str | None:
        data = self.repo.run("cat-file", "blob", f"{tree}:{path}", ok=(0, 128))
        if b"\0" in data and encoding_of(data) == "utf-8":
            return None
        return None if "\0" in (text := decode(data)) else text

    def _show(
        self, *form: str, paths: tuple[str, ...] = (), setting: str = "core.quotePath=false"
    ) -> bytes:
        args = ("diff-tree", "-r", "-M", *form, self.old, self.new, "--", *paths)
        return self.repo.run("--literal-pathspecs", "-c", setting, *args)
