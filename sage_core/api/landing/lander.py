"""Advancing the merge queue: land the first agent that is ready, or give its work back.

It may be killed anywhere. An attempt starts from what git and the entry say, and a commit is noted
in the entry before it goes on the branch, so none is made twice.
"""

import logging
from contextlib import suppress
from pathlib import Path

from sage_core.api import sending
from sage_core.api.caller import Caller
from sage_core.api.landing import handbacks, messages, queue, work
from sage_core.api.landing.trials import Failed, Trials, trials
from sage_core.base.errors import SageError, explain
from sage_core.base.text import wellformed
from sage_core.git import bases, commits, merges, syncs, worktrees
from sage_core.git.repo import listed, locked
from sage_core.protocol.landing import LandingStatus, Queued
from sage_core.store import flows, landings
from sage_core.store.home import AgentDir, Home
from sage_core.store.transaction import transaction

logger = logging.getLogger(__name__)

_MOVES = 20
"""How often in a row the branch may move under one agent's test before that is given up."""


class _Superseded(Exception):
    """The entry was changed or withdrawn, or its agent has been given work."""


def advance(home: Home, checkout: str, lock: int) -> None:
    """Go on until no agent in the queue is ready. `lock` is the queue's, and is then closed."""
    with trials(home) as trial:
        for folder, entry in landings.turns(home, checkout, lock):
            with suppress(_Superseded):
                _Attempt(folder, entry, trial).run()
            if step := folder.step():
                flows.nudge(home, step["name"])


class _Attempt:
    def __init__(self, folder: AgentDir, entry: Queued, trial: Trials) -> None:
        self._folder = folder
        self._entry = entry
        self._trial = trial

    def run(self) -> None:
        try:
            for _ in range(_MOVES - 1):
                with suppress(commits.Moved):
                    return self._land()
            return self._land()
        except _Superseded:
            raise
        except Exception as error:  # or the next lander would meet it again, for ever
            if not isinstance(error, SageError | OSError):
                logger.exception("%s could not land", self._folder.name)
            return self._end("blocked", explain(error))

    def _land(self) -> None:
        folder, entry = self._folder, self._entry
        worktree = work.worktree_of(folder)
        origin = worktrees.source(worktree)
        head = origin.resolve("HEAD")
        if head and bases.is_on(origin, entry["commit"], [head]):
            return self._end("landed")
        if origin.branch() != entry["branch"]:
            left = wellformed(entry["branch"] or "its commit")
            raise SageError(f"the checkout has left {left}", hint="switch back, and land again")
        if (sent := queue.returns(folder, entry)) and sent[-1].status() == "cancelled":
            return self._end("cancelled", f"its task {sent[-1].id} was cancelled")
        commits.check_settled(origin)
        if origin.resolve(worktree["journal"]):
            with locked(origin.common_dir):
                merges.abandon(worktree, origin)

        candidate = merges.prepare(worktree, onto=entry["branch"], tip=head)
        if not landings.is_idle(folder):
            raise _Superseded
        tree, conflicts = candidate.onto(present := origin.tree_or_empty(head))
        if conflicts:
            return self._conflicted(candidate, conflicts)
        warnings = work.doubts(folder, entry["verify"])
        warnings += [f"left out: {listed(candidate.skipped)}"] if candidate.skipped else []
        if tree == present:
            merges.note_as_merged(candidate, head)
            return self._end("unchanged", warnings=warnings)
        if candidate.base.record["borrowed"]:
            warnings.append(self._check_lenders())
        message = entry["message"] or messages.default(folder, candidate)
        try:
            commit = self._trial.commit(
                folder, candidate, head, tree, message, entry["verify"], is_wanted=self._stands
            )
        except Failed as error:
            return self._give_back(candidate, "failed", str(error))
        self._note(self._entry | {"commit": commit, "warnings": warnings})
        merges.install(candidate, entry["branch"], head, commit)
        return self._end("landed")

    def _stands(self) -> bool:
        return landings.waiting(self._folder) == self._entry

    def _check_lenders(self) -> str:
        """Work that the queue turned away must not land inside another's. Returns a warning."""
        entry, home = self._entry, self._folder.home
        for name in entry["builds_on"]:
            theirs = landings.ended(AgentDir(home, name))
            is_turned_away = theirs and theirs["status"] not in ("landed", "unchanged")
            if theirs and is_turned_away and theirs["joined"] == entry["joined"]:
                raise SageError(
                    f"it builds on {name}, which did not land",
                    hint=f"land {name} first, or this agent alone to take the work of both",
                )
        return f"it has unmerged work of {' or '.join(entry['builds_on']) or 'another agent'} too"

    def _conflicted(self, candidate: merges.Candidate, paths: list[str]) -> None:
        if not candidate.on_files()[2]:  # it fits the files, and so needs their uncommitted edits
            raise commits.uncommitted(paths)
        self._give_back(candidate, "conflict", f"conflicts in {listed(paths)}")

    def _give_back(self, candidate: merges.Candidate, status: LandingStatus, reason: str) -> None:
        folder, entry = self._folder, self._entry
        sent = [task.id for task in queue.returns(folder, entry)]
        if len(sent) >= entry["retries"]:
            return self._end(status, reason)
        with transaction(folder):
            if landings.waiting(folder) != entry or not landings.is_idle(folder):
                raise _Superseded
            brought = syncs.sync(candidate.worktree, mark=True, onto=entry["branch"])
        caller = Caller(folder.home, Path(entry["into"]), door="land")
        if brought.conflicts:
            message = handbacks.to_resolve(caller, brought)
        elif status == "failed":
            message = handbacks.to_mend(caller, reason)
        else:
            raise SageError(f"it has {reason}, with edits that it began from and are not committed")
        self._note(entry | {"tasks": [*sent, message["id"]], "reason": reason})
        sending.deliver(caller, folder, message | {"from": entry["by"]})
        return None

    def _end(
        self, status: LandingStatus, reason: str | None = None, warnings: list[str] | None = None
    ) -> None:
        work.count_unmerged(self._folder)
        warnings = warnings or self._entry["warnings"]
        self._note(self._entry | {"status": status, "reason": reason, "warnings": warnings})

    def _note(self, entry: Queued) -> None:
        """Store the entry, unless someone has changed it. A commit that landed is always told."""
        try:
            with transaction(self._folder) as tx:
                if entry["status"] != "landed" and landings.waiting(tx.folder) != self._entry:
                    raise _Superseded
                if entry["status"] != "waiting":
                    about = {"commit": entry["commit"], "reason": entry["reason"]}
                    tx.publish("land", by=entry["by"], text=entry["status"], **about)
                    tx.flush()
                landings.write(tx, entry)
        except FileNotFoundError:  # the agent was removed
            raise _Superseded from None
        self._entry = entry
