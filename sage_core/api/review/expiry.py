"""Letting go of old checkpoints, and getting back the room that they took in a repository."""

from contextlib import suppress
from pathlib import Path

from sage_core.base.errors import SageError
from sage_core.git import checkpoints, pins, repo
from sage_core.git.repo import Repo
from sage_core.history import turns
from sage_core.store import reviews, rewinds
from sage_core.store.home import AgentDir, Home
from sage_core.store.transaction import Transaction


class Expiry:
    def __init__(self, home: Home, near: Path, before: float) -> None:
        """For the repositories of a store's agents, and the one that is `near` the caller."""
        self._home, self._before = home, before
        found = filter(None, (repo.find(near), *map(_repo_of, home.folders())))
        self._repos = {each.common_dir: _shared(each) for each in found}
        self._pinned = {
            place: {held for name in pins.names(each) for held in pins.held(each, name)}
            for place, each in self._repos.items()
        }

    def release(self, tx: Transaction) -> None:
        """Unpin an idle agent's old checkpoints."""
        if found := _repo_of(tx.folder):
            reviews.forget_decisions(tx, self._before)
            known = checkpoints.load_all(found, self._recent(tx.folder))
            wanted = {held for each in known.values() for held in checkpoints.held_by(each)}
            wanted.update(kept.after for kept in rewinds.all_kept(tx.folder) if kept.after)
            wanted.update(reviews.trees(tx.folder))
            pins.replace(found, tx.folder.name, wanted)

    def sweep(self) -> int:
        """Delete what is no longer pinned. Returns its bytes."""
        living, freed = set(map(repo.ref_safe, self._home.names())), 0
        for place, each in self._repos.items():
            with suppress(SageError):
                for name in set(pins.names(each)) - living:  # it may be of another store
                    if 0 < checkpoints.latest_time(each, pins.held(each, name)) <= self._before:
                        pins.drop(each, name)
                freed += pins.sweep(each, self._pinned[place])
        return freed

    def _recent(self, folder: AgentDir) -> list[str]:
        kept = rewinds.all_kept(folder)
        histories = (folder.history, *(each.history for each in kept))
        taken = (turn for history in histories for turn in turns.of(history))
        recent = [turn for turn in taken if (turn["ts"] or 0) > self._before]
        return [*turns.checkpoints(recent), *(each.before for each in kept if each.before)]


def _repo_of(folder: AgentDir) -> Repo | None:
    return repo.find(Path(folder.setting("workdir"))) if folder.setting("project") else None


def _shared(checkout: Repo) -> Repo:
    """Its repository, which outlives a worktree."""
    return Repo(checkout.common_dir, checkout.common_dir, checkout.common_dir)
