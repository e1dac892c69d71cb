"""What a rewind does to the files: worked out once, then either shown or written."""

from sage_core.api.review.checkouts import Checkout
from sage_core.base.errors import Option, SageError
from sage_core.git import checkpoints, disk, pins, repo, spans, trees, worktrees
from sage_core.git.checkpoints import Checkpoint
from sage_core.git.spans import Span
from sage_core.protocol.review import FileStatus, RewoundFile, TurnView
from sage_core.store.rewinds import Kept


class Restoring:
    def __init__(self, checkout: Checkout, undone: list[Span], warnings: list[str]) -> None:
        """Plan to take back these spans, which are in the order of time."""
        self._checkout, present = checkout, checkout.present
        self._first, self._last = undone[0].before, undone[-1].after
        outcome = spans.take_back(checkout.repo, present, undone)
        self._plan = disk.plan(
            checkout.repo, present.tree, outcome.tree, raw=True, spare_ignored=True
        )
        self.conflicts = checkout.shown(sorted({*outcome.overlaps, *self._plan.conflicts}))
        self.skipped = checkout.shown(outcome.skipped)
        self.warnings = [*warnings, *self._moves()]

    @classmethod
    def of_turns(cls, checkout: Checkout, dropped: list[TurnView], *, whole: bool) -> "Restoring":
        found, first = checkout.spans(dropped), dropped[0]["turn"]
        if first not in found:
            raise SageError(
                f"the files before turn {first} are not saved, as that needs a workdir in a git "
                "repository, and lasts only until they are cleaned away",
                code="not_found",
                hint=["rewind without ", Option("files")],
            )
        if whole:
            restoring = cls(checkout, [Span(found[first].before, checkout.present)], [])
            restoring._last = [*found.values()][-1].after
            return restoring
        return cls(checkout, checkout.spans_to_undo(dropped), _doubts(dropped, found))

    @classmethod
    def of_kept(
        cls, checkout: Checkout, kept: Kept, dropped: list[TurnView], *, whole: bool
    ) -> "Restoring":
        """Take back an earlier rewind or undo, and the turns that have been taken since."""
        assert kept.before
        before = checkpoints.load(checkout.repo, kept.before)
        if whole or not kept.after:
            warnings = [] if whole else ["what that rewind changed is not known, so all goes back"]
            return cls(checkout, [Span(before, checkout.present)], warnings)
        own, since = Span(before, before._replace(tree=kept.after)), checkout.spans(dropped)
        return cls(checkout, [own, *since.values()], _doubts(dropped, since))

    @property
    def changes(self) -> list[RewoundFile]:
        shown = zip(self._checkout.shown(self._plan.paths), self._plan.edits, strict=True)
        return [RewoundFile(path=path, status=_status(edit)) for path, edit in shown]

    def check(self, *, force: bool) -> None:
        if self._is_on_another_branch() and not force:
            raise SageError(
                f"nothing was changed, as {self._moves()[0]}",
                code="conflict",
                hint=["go back there, or add ", Option("force")],
            )
        if self.conflicts:
            raise SageError(
                f"nothing was changed, as the same lines have been edited since in "
                f"{repo.listed(self.conflicts)}",
                code="conflict",
                hint=["take those edits out, or add ", Option("whole"), " to put every file back"],
            )

    def pinned(self) -> tuple[str, str]:
        """A commit of the files before, and their tree after, both safe from collection."""
        checkout = self._checkout
        before = checkout.present._replace(tree=self._plan.before)
        commit = checkpoints.keep(checkout.repo, checkout.folder.name, before).commit
        pins.add(checkout.repo, checkout.folder.name, self._plan.after)
        return commit, self._plan.after

    def write(self) -> None:
        checkout = self._checkout
        disk.write(checkout.repo, self._plan)
        checkout.workdir.mkdir(parents=True, exist_ok=True)
        if worktree := checkout.worktree:
            worktrees.go_back(worktree, self._first)

    def _is_on_another_branch(self) -> bool:
        last, now = self._last, self._checkout.present
        return last.is_raw and last.checkout == now.checkout and last.branch != now.branch

    def _moves(self) -> list[str]:
        """How the checkout has left the place where the work was done."""
        first, now = self._first, self._checkout.present
        if self._is_on_another_branch():
            return [f"the work was done on {_place(self._last)}, and this is {_place(now)}"]
        if first.checkout == now.checkout and first.head != now.head:
            moved = f"HEAD has moved from {(first.head or 'nothing')[:12]} since then"
            return [f"{moved}; its commits stay, so what is taken back shows as uncommitted"]
        return []


def _doubts(dropped: list[TurnView], found: dict[int, Span]) -> list[str]:
    """What to say of the turns whose own changes are not known exactly."""
    return [
        f"the end of turn {turn['turn']} was not saved, so edits made after it count as its own"
        if turn["turn"] in found
        else f"turn {turn['turn']} has no checkpoint, so its changes stay"
        for turn in dropped
        if turn["turn"] not in found or not turn["checkpoint_after"]
    ]


def _place(checkpoint: Checkpoint) -> str:
    return f"the branch {checkpoint.branch}" if checkpoint.branch else "a detached HEAD"


def _status(edit: trees.Change) -> FileStatus:
    if trees.ABSENT in (edit.old.mode, edit.new.mode):
        return "added" if edit.old.mode == trees.ABSENT else "deleted"
    return "modified"
