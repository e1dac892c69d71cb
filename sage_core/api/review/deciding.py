"""Keeping and discarding an agent's changes, and taking either back.

To keep a change in a worktree is to merge it. Without one the change is already in the user's
files, so keeping it only takes it off the diff.
"""

from sage_core.api.review import changesets
from sage_core.api.review.changesets import Found, Scope
from sage_core.api.review.checkouts import Checkout
from sage_core.base.errors import Call, Option, SageError
from sage_core.base.text import clipped, wellformed
from sage_core.git import checkpoints, disk, pins, spans, trees
from sage_core.git.diffs import Diff
from sage_core.git.repo import listed
from sage_core.protocol.review import Discarded
from sage_core.store import reviews
from sage_core.store.reviews import Decision, Kind, Undecided
from sage_core.store.transaction import Transaction

_DISCARDED = """\
Your reviewer has taken some of your changes out of {files}. Do not put them back unless you are \
asked to. This is what was done to the files:

{patch}"""
_RESTORED = "Your reviewer has put back the changes to {files} that they had taken out."
_TOLD = 6000
"""The most characters of a patch in what the agent is told."""


def discard(
    tx: Transaction, checkout: Checkout, scope: Scope, only: list[str] | None, expect: str | None
) -> Discarded:
    repo, found = checkout.repo, changesets.find(checkout, scope)
    rest = found.changes.without(only, expect)
    plan = disk.plan(repo, found.changes.diff.new, rest, raw=found.is_raw, spare_ignored=True)
    _refuse_edited(plan.conflicts)
    if not expect and (shared := set(plan.paths).intersection(found.overlaps)):
        raise SageError(
            f"nothing was changed, as that would take out later edits too, in {listed(shared)}",
            code="conflict",
            hint=["read the diff, and give its id as ", Option("expect")],
        )
    if not plan.edits:
        return Discarded(agent=tx.folder.name, files=[], before=None)
    pending = None if checkout.worktree or scope.turn else changesets.undecided(checkout)
    name = _record(tx, checkout, Decision(kind="discard", before=plan.before, after=plan.after))
    try:
        outcome = _write(tx, checkout, plan, pending)
    except SageError:  # a refusal is nothing to undo
        reviews.drop_decision(tx, name)
        raise
    done = Diff(repo, found.changes.diff.new, rest)
    patch = clipped(done.patch(done.files(counted=False)), _TOLD, "the files")
    reviews.add_note(tx, name, _DISCARDED.format(files=listed(plan.paths), patch=patch))
    return outcome


def undo_discard(tx: Transaction, checkout: Checkout) -> Discarded:
    name, decision = _latest(tx, "discard")
    plan = disk.plan(checkout.repo, decision["after"], decision["before"], raw=True)
    _refuse_edited(plan.conflicts)
    pending = None if checkout.worktree else changesets.undecided(checkout)
    outcome = _write(tx, checkout, plan, pending)
    reviews.drop_decision(tx, name)
    if not reviews.withdraw_note(tx, name):
        reviews.add_note(tx, name, _RESTORED.format(files=listed(plan.paths)))
    return outcome


def keep(
    tx: Transaction,
    checkout: Checkout,
    only: list[str] | None,
    expect: str | None,
    *,
    dry_run: bool,
) -> list[str]:
    """Without a worktree. Returns the paths of what was kept."""
    pending = changesets.undecided(checkout)
    old, kept = pending.changes.diff.old, pending.changes.select(only, expect)
    if kept != old and not dry_run:
        _record(tx, checkout, Decision(kind="keep", before=old, after=kept))
        _leave(tx, checkout, kept, checkout.present.tree, pending.overlaps)
    return [wellformed(each.path) for each in trees.changes(checkout.repo, old, kept)]


def undo_keep(tx: Transaction, checkout: Checkout) -> list[str]:
    name, decision = _latest(tx, "keep")
    repo, pending = checkout.repo, changesets.undecided(checkout)
    edits = trees.changes(repo, decision["after"], decision["before"])
    old = spans.carry(repo, checkout.present._replace(tree=pending.changes.diff.old), edits)
    _leave(tx, checkout, old.tree, checkout.present.tree, [*pending.overlaps, *old.overlaps])
    reviews.drop_decision(tx, name)
    return [wellformed(each.path) for each in edits]


def _write(
    tx: Transaction, checkout: Checkout, plan: disk.Plan, pending: Found | None
) -> Discarded:
    repo = checkout.repo
    before = checkpoints.keep(repo, tx.folder.name, checkout.present._replace(tree=plan.before))
    disk.write(repo, plan)
    checkout.workdir.mkdir(parents=True, exist_ok=True)
    if pending:
        files = trees.edited(repo, checkout.present.tree, plan.edits)
        _leave(tx, checkout, pending.changes.diff.old, files, pending.overlaps)
    paths = [wellformed(path) for path in plan.paths]
    return Discarded(agent=tx.folder.name, files=paths, before=before.commit)


def _record(tx: Transaction, checkout: Checkout, decision: Decision) -> str:
    pins.add(checkout.repo, tx.folder.name, decision["before"], decision["after"])
    return reviews.add_decision(tx, decision)


def _leave(tx: Transaction, checkout: Checkout, old: str, new: str, overlaps: list[str]) -> None:
    """Note what is still to be decided, of all the turns so far."""
    pins.add(checkout.repo, tx.folder.name, old, new)
    turn = max((each["ts"] or 0 for each in checkout.turns), default=0)
    reviews.set_undecided(tx, Undecided(old=old, new=new, overlaps=overlaps, turn=turn))


def _latest(tx: Transaction, kind: Kind) -> tuple[str, Decision]:
    for name, decision in reversed(reviews.decisions(tx.folder).items()):
        if decision["kind"] == kind:
            return name, decision
    raise SageError(
        f"{tx.folder.name} has no {kind} to undo",
        code="not_found",
        hint=[Call("diff", agent=tx.folder.name), " shows its changes"],
    )


def _refuse_edited(paths: list[str]) -> None:
    if paths:
        raise SageError(
            f"nothing was changed, as the same lines have been edited since in {listed(paths)}",
            code="conflict",
            hint="take those edits out, and try again",
        )
