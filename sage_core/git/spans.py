"""What happened between two checkpoints, and the present files as they would be without it."""

from collections.abc import Iterable
from typing import NamedTuple

from sage_core.git import lines, raw, trees
from sage_core.git.checkpoints import Checkpoint
from sage_core.git.repo import Repo
from sage_core.git.trees import ABSENT, Change


class Span(NamedTuple):
    before: Checkpoint
    after: Checkpoint

    @property
    def left_out(self) -> set[str]:
        return {*self.before.left_out, *self.after.left_out}

    def changes(self, repo: Repo) -> list[Change]:
        """Raw, and only in the files that both ends hold."""
        before, after, left_out = self.before, self.after, self.left_out
        is_raw = before.is_raw and after.is_raw
        ends = (before.tree, after.tree) if is_raw else (before.cleaned, after.cleaned)
        held = [c for c in trees.changes(repo, *ends) if not trees.is_under(c.path, left_out)]
        return held if is_raw else raw.smudged(repo, held)


class Outcome(NamedTuple):
    tree: str
    overlaps: list[str]
    """The files where the same lines have been changed since. The tree lacks those changes too."""
    skipped: list[str]
    """What may have changed, and stays as it is since some checkpoint does not hold it."""


def take_back(
    repo: Repo, files: Checkpoint, spans: list[Span], *, is_present: bool = True
) -> Outcome:
    """Files without the changes of these spans, which are in the order of time."""
    edits = (each.reverse() for span in _joined(spans)[::-1] for each in span.changes(repo))
    outcome = carry(repo, files, edits, is_present=is_present)
    unknown = {path for span in spans for path in span.left_out}
    return outcome._replace(skipped=sorted({*outcome.skipped, *unknown}))


def carry(
    repo: Repo, files: Checkpoint, changes: Iterable[Change], *, is_present: bool = False
) -> Outcome:
    """Files with these raw changes made, one after another."""
    changes, left_out = list(changes), set(files.left_out)
    start = trees.entries(repo, files.tree, {each.path for each in changes})
    made: dict[str, Change] = {}
    overlaps, skipped = set(), set()
    for change in changes:
        path = change.path
        now = start.get(path, change.old.removed())
        ignored = is_present and now.mode == ABSENT and raw.is_there(repo, path)
        if ignored or change.is_submodule or trees.is_under(path, left_out):
            skipped.add(path)
            continue
        entry, clash = lines.carry(repo, change, made[path].new if path in made else now)
        made[path] = Change(path, now, entry)
        if clash:
            overlaps.add(path)
    edits = sorted((c for c in made.values() if c.old != c.new), key=lambda c: c.new.mode != ABSENT)
    tree = trees.edited(repo, files.tree, edits)
    meant = {each.path for each in edits}
    displaced = {each.path for each in trees.changes(repo, files.tree, tree)} - meant
    return Outcome(tree, sorted(overlaps & meant | displaced), sorted(skipped))


def _joined(spans: list[Span]) -> list[Span]:
    """The same changes in fewer spans: those with nothing between them become one."""
    joined: list[Span] = []
    for span in spans:
        last = joined[-1] if joined else None
        if last and last.after.tree == span.before.tree and last.left_out == span.left_out:
            joined[-1] = Span(last.before, span.after)
        else:
            joined.append(span)
    return joined
