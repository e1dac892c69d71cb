"""Trying a merged result in a scratch worktree, before any file of the user's changes."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import anyio

from sage_core.api.landing import hooks
from sage_core.base import locks
from sage_core.base.errors import SageError
from sage_core.execution import setup, venvs, verify
from sage_core.execution.executor import Location
from sage_core.git import commits, leftovers, merges, worktrees
from sage_core.git.repo import Repo
from sage_core.process import reaper
from sage_core.protocol.worktrees import Worktree
from sage_core.store.home import AgentDir, Home

_PREFIX = "trial+"
"""No agent's name has a plus sign."""
_LOOK = 0.5
"""Seconds between two looks at whether a test is still wanted."""


class Failed(SageError):
    """The merged result did not pass. The message ends with what the check printed."""

    code = "verify_failed"


class Trials:
    """A scratch worktree, made when it is first needed and then used again."""

    def __init__(self, home: Home, cleanup: ExitStack) -> None:
        self._home = home
        self._cleanup = cleanup
        self._mark = os.urandom(12).hex()
        self._repo: Repo | None = None

    def test(self, folder: AgentDir, candidate: merges.Candidate, tree: str, command: str) -> None:
        head = candidate.origin.resolve("HEAD")
        self._verify(folder, self._set_out(folder, candidate, head, tree)[1], command)

    def commit(
        self,
        folder: AgentDir,
        candidate: merges.Candidate,
        head: str | None,
        tree: str,
        message: str,
        command: str | None,
        *other_parents: str,
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> str:
        """A commit on top of `head` that has passed the user's hooks and the command.

        The command is ended, and so fails, as soon as it is no longer wanted.
        """
        origin = candidate.origin
        has_hooks = commits.has_hooks(origin)
        if not (command or has_hooks):
            return commits.make_unchecked(origin, tree, message, head, *other_parents)
        repo, workdir = self._set_out(folder, candidate, head, tree)
        try:
            if not has_hooks:
                commit = commits.make_unchecked(origin, tree, message, head, *other_parents)
            elif folder.settings().in_sandbox:
                place = self._location(folder, workdir)
                own = commits.hooks_folder(origin)
                message = anyio.run(hooks.run_in_sandbox, folder, place, own, message)
                commit = commits.make_unchecked(origin, tree, message, head, *other_parents)
            else:
                commit = commits.make(origin, repo, None, message, head, *other_parents)
        except commits.Refused as error:
            raise Failed(error.message, hint=error.hint) from None
        if command:
            repo.run("reset", "--hard", "--no-recurse-submodules", commit)  # a hook may edit files
            with self._only_while(is_wanted):
                self._verify(folder, workdir, command)
        return commit

    @contextmanager
    def _only_while(self, is_wanted: Callable[[], bool]) -> Iterator[None]:
        over = threading.Event()

        def watch() -> None:
            while not over.wait(_LOOK):
                if not is_wanted():
                    reaper.end([self._mark])

        (watcher := threading.Thread(target=watch)).start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    def _set_out(
        self, folder: AgentDir, candidate: merges.Candidate, head: str | None, tree: str
    ) -> tuple[Repo, Path]:
        """Give it these files and set it up, as a new agent's would be."""
        origin, own = candidate.origin, candidate.worktree
        head = head or own["start"]
        if not self._repo:
            place = self._home.worktrees / f"{_PREFIX}{self._mark}"
            self._repo = self._cleanup.enter_context(worktrees.scratch(origin, place, head))
        repo = self._repo
        worktrees.refill(origin, repo, head, tree)
        workdir = repo.root / Path(own["workdir"]).relative_to(own["path"])
        workdir.mkdir(parents=True, exist_ok=True)
        anyio.run(setup.set_up_worktree, folder.settings(), self._location(folder, workdir))
        copy: Worktree = own | {"path": str(repo.root), "workdir": str(workdir)}
        venvs.layer(copy)
        return repo, workdir

    def _location(self, folder: AgentDir, workdir: Path) -> Location:
        return Location(self._home, self._home.config(), workdir, folder / "state", self._mark)

    def _verify(self, folder: AgentDir, workdir: Path, command: str) -> None:
        settings, location = folder.settings(), self._location(folder, workdir)
        try:
            passed, report = anyio.run(verify.run, command, folder.name, settings, location)
        finally:
            reaper.end([self._mark])
        if not passed:
            raise Failed(f"`{command}` failed on the merged result:\n{report.strip()}".strip())


@contextmanager
def trials(home: Home) -> Iterator[Trials]:
    """Trials for one checkout. Whatever a killed one left running or lying is cleared first."""
    for note in home.worktrees.glob(f"{_PREFIX}*{leftovers.NOTE}"):
        if not locks.is_held(note):
            reaper.end([note.stem.removeprefix(_PREFIX)])
            leftovers.clear(note.with_suffix(""), in_use=set)
    with ExitStack() as cleanup:
        yield Trials(home, cleanup)
