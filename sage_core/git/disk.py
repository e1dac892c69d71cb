"""Changing the user's files without losing a byte: first a plan, then the writing of it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from sage_core.base.errors import SageError
from sage_core.git import lines, swaps, trees
from sage_core.git import raw as raw_files
from sage_core.git.repo import Repo, fields, joined, listed, locked
from sage_core.git.trees import ABSENT, LINK, PROGRAM, Change


class Plan(NamedTuple):
    edits: list[Change]
    """From what is on disk to what will be, raw."""
    conflicts: list[str]
    """The files that have no edit, since the lines to change there are not as expected."""
    before: str
    """The old tree, with the files to edit as they are on disk. Like `after`, it is raw."""
    after: str
    seen: dict[str, str | None]
    """The fingerprint of each file when it was read."""

    @property
    def paths(self) -> list[str]:
        return [each.path for each in self.edits]

    def refuse_conflicts(self) -> None:
        if self.conflicts:
            raise SageError(
                f"nothing was changed, as the lines to change in {listed(self.conflicts)} have "
                "edits that git does not see",
                code="conflict",
                hint="take those edits out, and try again",
            )


def restore(repo: Repo, old: str, new: str) -> list[str]:
    """Turn the present files, whose snapshot is `old`, into `new`. Return the paths changed."""
    planned = plan(repo, old, new, spare_ignored=True)
    planned.refuse_conflicts()
    write(repo, planned)
    return planned.paths


def plan(repo: Repo, old: str, new: str, *, raw: bool = False, spare_ignored: bool = False) -> Plan:
    """How to make the change from one tree to another in the files as they are now.

    Whatever else they hold stays: lines that a filter strips, and edits since the snapshot.
    Submodules stay too. The trees are cleaned ones unless `raw`. With `spare_ignored`, a file is
    not deleted if `new` ignores it, since that may be the only reason that it lacks it.
    """
    changes = trees.changes(repo, old, new)
    wanted = [each for each in changes if not each.is_submodule]
    if spare_ignored:
        spared = _ignored_by(repo, new, wanted)
        wanted = [each for each in wanted if each.path not in spared]
    wanted = wanted if raw else raw_files.smudged(repo, wanted)
    seen = {each.path: swaps.fingerprint(repo.root / each.path) for each in wanted}
    present = raw_files.read(repo, seen)
    for path in _renamed_by_case(repo, wanted):
        present.pop(path, None)
    current = {path: present.get(path, was.removed()) for path, was, _ in wanted}
    hidden = _hidden(repo, [path for path, was, _ in wanted if current[path].id != was.id])
    edits, conflicts, unsaved = [], [], []
    for change in wanted:
        path, now = change.path, current[change.path]
        entry, overlaps = lines.carry(repo, change, now)
        if path in hidden and now.mode == ABSENT:  # it is outside a sparse checkout
            entry, overlaps = change.new, False
        elif path in hidden or (overlaps and change.old.mode == ABSENT and not raw):
            unsaved.append(path)
        if overlaps:
            conflicts.append(path)
        elif entry != now:
            edits.append(Change(path, now, entry))
    if unsaved := [*unsaved, *_in_the_way(repo, edits)]:
        raise SageError(
            f"nothing was changed, as git has no copy of what is in {listed(set(unsaved))}",
            code="conflict",
            hint="move that out of the way",
        )
    if edits and edits == changes:  # the files are as in `old`, so there are no trees to make
        return Plan(edits, conflicts, repo.tree_of(old), repo.tree_of(new), seen)
    expected = {each.path: each.old for each in wanted}
    unlike = [each.reverse() for each in edits if not raw or each.old != expected[each.path]]
    before = trees.edited(repo, old, unlike)
    return Plan(edits, conflicts, before, trees.edited(repo, before, edits), seen)


def write(repo: Repo, planned: Plan) -> None:
    """Make all of a plan's edits, or none if a file is no longer what was read.

    Each file is whole, old or new, at every moment.
    """
    if not planned.edits:
        return
    leaving = [each for each in planned.edits if each.new.mode == ABSENT]
    arriving = [each for each in planned.edits if each.new.mode != ABSENT]
    with _staging(repo) as staging:
        drafts = dict(_drafts(repo, arriving, staging))
        steps = [
            swaps.Swap(
                target=repo.root / each.path,
                expected=None if each.old.mode == ABSENT else planned.seen[each.path],
                draft=drafts.get(each.path),
                aside=staging / f"old-{number}",
            )
            for number, each in enumerate([*leaving, *arriving])
        ]
        try:
            swaps.make(steps)
        except swaps.Disturbed as error:
            raise SageError(
                f"nothing was changed, as another program is writing to "
                f"{listed([os.path.relpath(error.path, repo.root)])}",
                code="conflict",
                hint="try again when it has finished",
            ) from None
    for change in leaving:
        with suppress(OSError):
            os.removedirs((repo.root / change.path).parent)


def _drafts(repo: Repo, arriving: list[Change], staging: Path) -> Iterator[tuple[str, Path]]:
    """Each new file, written under another name."""
    converted = raw_files.by_attributes(repo, [each.path for each in arriving])
    contents = trees.blobs(repo, [each.new.id for each in arriving])
    for number, ((path, old, new), data) in enumerate(zip(arriving, contents, strict=True)):
        draft = staging / f"new-{number}"
        if new.mode == LINK:
            draft.symlink_to(os.fsdecode(data))
        else:
            is_pointer = converted.get(path) == "lfs"
            smudge = ("cat-file", "--filters", f"--path={path}", new.id)
            draft.touch(0o777 if new.mode == PROGRAM else 0o666)
            draft.write_bytes(repo.run(*smudge) if is_pointer else data)
            if old.is_file:
                with suppress(FileNotFoundError):  # a private file stays private
                    access = (repo.root / path).stat().st_mode & 0o666
                    draft.chmod(access | (draft.stat().st_mode & (access & 0o444) >> 2))
        yield path, draft


def _ignored_by(repo: Repo, tree: str, edits: list[Change]) -> set[str]:
    """The paths that these edits delete, and that the rules in a tree ignore."""
    gone = [each.path for each in edits if each.new.mode == ABSENT]
    if not gone or not any(os.path.basename(each.path) == ".gitignore" for each in edits):
        return repo.ignored(gone)
    places = {str(parent / ".gitignore") for path in gone for parent in Path(path).parents}
    rules = trees.entries(repo, tree, places)
    with TemporaryDirectory(prefix="sage-") as folder:
        texts = trees.blobs(repo, [each.id for each in rules.values()])
        for path, text in zip(rules, texts, strict=True):
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(text)
        elsewhere = ("-C", folder, f"--git-dir={repo.common_dir}", "--work-tree=.")
        args, asked = ("check-ignore", "-z", "--stdin"), joined(f"./{path}" for path in gone)
        found = repo.run(*elsewhere, *args, stdin=asked, index=repo.git_dir / "index", ok=(0, 1))
    return {path.removeprefix("./") for path in fields(found)}


def _hidden(repo: Repo, paths: list[str]) -> set[str]:
    """Those of these paths that `--skip-worktree` or `--assume-unchanged` hides from git."""
    listing = fields(repo.run("ls-files", "-z", "-v")) if paths else []
    return {entry[2:] for entry in listing if entry[0] in "Ssh"}.intersection(paths)


def _in_the_way(repo: Repo, edits: list[Change]) -> list[str]:
    """Whatever stands where a new file or its folder would go, and is not about to be deleted."""
    found: set[Path] = set()
    for path in (each.path for each in edits if each.old.mode == ABSENT):
        above = (repo.root / parent for parent in reversed(Path(path).parents))
        if blocker := next(filter(_is_leaf, (*above, repo.root / path)), None):
            found.add(blocker)
        else:
            found.update(filter(_is_leaf, (repo.root / path).rglob("*")))
    leaving = {_identity(repo.root / each.path) for each in edits if each.new.mode == ABSENT}
    return [str(each.relative_to(repo.root)) for each in found if _identity(each) not in leaving]


def _renamed_by_case(repo: Repo, edits: list[Change]) -> list[str]:
    """The new paths that seem to exist only because the file system ignores case."""
    leaving = {_identity(repo.root / each.path) for each in edits if each.new.mode == ABSENT}
    new = (each.path for each in edits if each.old.mode == ABSENT)
    return [path for path in new if _identity(repo.root / path) in leaving]


def _identity(path: Path) -> tuple[int, str] | None:
    with suppress(OSError):
        return path.lstat().st_ino, str(path).casefold()
    return None


def _is_leaf(path: Path) -> bool:
    return path.is_symlink() or (path.exists() and not path.is_dir())


@contextmanager
def _staging(repo: Repo) -> Iterator[Path]:
    """A folder that git ignores, from which a rename reaches the files."""
    folder = repo.root / ".sage-staging"
    with locked(repo.git_dir / "sage"):
        if folder.is_symlink():
            folder.unlink()
        shutil.rmtree(folder, ignore_errors=True)
        (folder / "files").mkdir(parents=True)
        try:
            (folder / ".gitignore").write_text("*\n")
            yield folder / "files"
        finally:
            shutil.rmtree(folder / "files", ignore_errors=True)
            shutil.rmtree(folder)
